/* A greenlet runs on its thread's stack, below the frames that first switched to it. Those frames belong to another
 * greenlet, and may have returned long ago. So its own stack begins at the frame in which the library called it. */
#pragma once

#include "runtime/python/splice.h"
#include "runtime/runtime.h"

/* As python_splice(), after splice->native has been filled from `stack`. If a greenlet is running, the result ends at
 * its start, and *ret_is_greenlet is set. */
int greenlet_splice(struct splice *splice, enum python_style style, struct python_record record,
		    const struct runtime_stack *stack, bool *ret_is_greenlet);
