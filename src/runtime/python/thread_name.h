/* The name that Python's `threading` module has for a thread. The kernel does not know it before 3.14, and then only
 * its first 15 bytes. Each such thread begins in Thread._bootstrap(self), and `self._name` is the name. */
#pragma once

#include "runtime/python/record.h"
#include "runtime/runtime.h"

/* The Thread object, given the record's outermost frame; 0 if the stack does not begin there. */
uint64_t python_thread_object(const struct python_record *record, struct python_frame_item root);

/* The runtime's `thread_name`. */
int python_thread_name(struct runtime_instance *instance, const struct runtime_sample *sample,
		       char ret[RUNTIME_THREAD_NAME_BYTES]);
