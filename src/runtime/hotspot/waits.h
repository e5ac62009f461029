/* What a Java thread was waiting for. To the C library, all of its waits are on condition variables. */
#pragma once

#include "runtime/runtime.h"

/* The class of what the sample's thread waits for; left as it is if that is not known. */
void hotspot_name_lock(struct runtime_instance *instance, const struct runtime_sample *sample,
		       char ret[RUNTIME_LOCK_NAME_BYTES]);

enum wait_reason hotspot_reason_of_frames(const struct frame *frames, size_t count);
