/* The parser's heap: how much of it is in use, and a limit that the kernel holds it to. */
#pragma once

#include <stddef.h>

/* From here on an allocation fails rather than grow the heap by more than max_bytes. It needs /proc. */
void heap_limit(size_t max_bytes);

size_t heap_used_bytes(void);
