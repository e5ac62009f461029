/* Confines the helper, in two stages. */
#pragma once

/* gcc says so by this macro, and clang by a feature. */
#if defined(__has_feature) && !defined(__SANITIZE_ADDRESS__)
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif

#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED 1
#else
#define IS_SANITIZED 0
#endif

#include <stddef.h>

/* For the keeper: no capabilities, no core dumps, and the user nobody in place of root where that is allowed. */
int sandbox_drop_privileges(void);

/* For the parser: from here on it can only use memory and the descriptors that it has or is sent. */
int sandbox_seal(size_t max_heap_bytes);
