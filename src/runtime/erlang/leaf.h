/* What the running function has just done to the stack. The runtime looks at a stack only at calls, when it is in
 * order. A sample can come at any instruction. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct erlang_leaf {
	/* It has made room for this many words, which may still hold the return addresses of earlier calls. */
	size_t new_slots;
	/* Its own return address is not on the stack. */
	bool has_caller_in_link;
};

/* `code` is the function's instructions before the one that it runs next, or the last of them. */
struct erlang_leaf erlang_leaf_of_x86(const uint8_t *code, size_t size);
struct erlang_leaf erlang_leaf_of_arm64(const uint8_t *code, size_t size);
