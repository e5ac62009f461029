/* Objects on Java's heap. A collector may move one at any moment, so what is read of it is checked. */
#pragma once

#include "runtime/hotspot/vm.h"

/* Finds how references are stored, and the fields that are needed. Those that are not found stay 0. */
void hotspot_objects_prepare(struct target_reader *memory, struct hotspot_vm *vm);

enum hotspot_name_trust {
	HOTSPOT_NAME_UNREAD,
	/* It was read where it may no longer be, and another string may have come there. */
	HOTSPOT_NAME_DOUBTFUL,
	HOTSPOT_NAME_SURE,
};

/* The name of a JavaThread in UTF-8, cut to fit. */
enum hotspot_name_trust hotspot_read_thread_name(struct target_reader *memory, const struct hotspot_vm *vm,
						 uint64_t thread, char *ret, size_t size);
