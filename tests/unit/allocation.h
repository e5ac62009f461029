/* Runs a piece of code once for each allocation it makes, with that allocation failing.
 * It covers the project's own calls and jansson's, from any thread. Leaks show under SANITIZE=1. */
#pragma once

#include <stddef.h>

/* `attempt` does the whole job, frees what it made, and returns 0 or a negative errno. It must return -ENOMEM only
 * when an allocation failed; if it returns 0 all the same, it should have asserted that its result is right.
 * Returns how many allocations a run without failures makes. */
size_t fail_each_allocation(int (*attempt)(void *context), void *context);
