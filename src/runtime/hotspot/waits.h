/* What a Java thread was waiting for. To the C library, all of its waits are on condition variables. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* The class of what a thread waits for; left as it is if that is not known. */
void hotspot_name_lock(struct runtime_instance *instance, struct hotspot_blocker blocker,
		       char ret[RUNTIME_LOCK_NAME_BYTES]);

enum wait_reason hotspot_reason_of_frames(const struct frame *frames, size_t count);
