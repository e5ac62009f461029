/* Threads wait, and make system calls, in the same few places again and again. This keeps what was made of such a
 * stack, with the words on which its walk depended, so that the next one like it costs a look at those words. */
#pragma once

#include "base/reader.h"
#include "base/table.h"
#include "unwind/unwind.h"

/* Zeroed, it keeps nothing. */
struct repeats {
	size_t result_bytes;
	size_t max_bytes;
	size_t entry_bytes;
	struct table by_key;
};

struct repeats repeats_of(size_t result_bytes, size_t max_bytes);
void repeats_release(struct repeats *repeats);
size_t repeats_bytes(const struct repeats *repeats);

/* `circumstances` is a hash of all else that the result depends on: the process, its code, and what a runtime noted. */
uint64_t repeats_key(const struct unwind_input *input, uint64_t circumstances);

/* A hash of those of a runtime's notes that are about these words. */
typedef uint64_t repeats_note_hasher(struct reader notes, const uint64_t *words, size_t count);

struct repeat {
	uint64_t key;
	const struct unwind_stack *stack;
	/* Optional, for notes that are left out of the key because some of them vary. */
	repeats_note_hasher *hash_notes;
	struct reader notes;
};

/* Valid until the next addition. NULL if no stack that is kept is like this one. */
const void *repeats_find(struct repeats *repeats, const struct repeat *repeat);

/* It may be dropped at any time. */
void repeats_add(struct repeats *repeats, const struct repeat *repeat, const struct unwind_reads *reads,
		 const void *result);
