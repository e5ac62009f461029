/* Names a recorded Python frame. Its function and file are in the record. Its line, and before 3.11 its class, are read
 * from the process and remembered; if that has gone or the code has been freed, the name goes without them. */
#pragma once

#include "runtime/python/record.h"
#include "runtime/runtime.h"

/* Adds the frame, unless it is of CPython's own making, which its tracebacks leave out too. Returns 0 or -ENOMEM. */
int python_names_add(struct runtime_stack *stack, struct runtime_instance *instance, const struct python_record *record,
		     struct python_frame_item frame);

/* The runtime's `name`. */
void python_names_find(struct runtime_instance *instance, const struct runtime_key *key, const void *context,
		       struct runtime_namer *namer);
