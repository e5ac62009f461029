/* A JVM's threads. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* What BPF noted about the sample's thread, or for one that is asleep, the same as of now. */
struct hotspot_record hotspot_thread_of(struct runtime_instance *instance, const struct runtime_sample *sample);

/* For runtime_ops.thread_name. */
int hotspot_thread_name(struct runtime_instance *instance, const struct runtime_sample *sample,
			char ret[RUNTIME_THREAD_NAME_BYTES]);

/* Caches the names of threads, and those in the stacks of waiting ones. A wait that the JVM's exit ends is seen too
 * late to read them. */
void hotspot_threads_learn_names(struct runtime_instance *instance);
