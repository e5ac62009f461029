/* A JVM's threads. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* Returns 0, or why the name is not known. */
int hotspot_thread_name(struct runtime_instance *instance, struct hotspot_record head,
			char ret[RUNTIME_THREAD_NAME_BYTES]);

/* Caches the names of threads, and those in the stacks of waiting ones. A wait that the JVM's exit ends is seen too
 * late to read them. It replaces the current stack. */
void hotspot_threads_learn_names(struct runtime_instance *instance);
