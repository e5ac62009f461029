/* All that stays the same in a JVM once it has started. It is plain data, so a job can take a copy. */
#pragma once

#include "machine/machine.h"
#include "runtime/hotspot/layout.h"

#define HOTSPOT_MAX_ENTRIES 48

/* The interpreter's code for beginning one kind of method. These are distances from the start of the code cache. */
struct hotspot_entry {
	uint32_t start;
	/* From here on, the frame pointer is the new frame's. It is the end, if no frame is made. */
	uint32_t linked;
	uint32_t end;
};

struct hotspot_vm {
	struct hotspot_layout layout;
	struct hotspot_process process;
	size_t entry_count;
	struct hotspot_entry entries[HOTSPOT_MAX_ENTRIES];

	/* Offsets in Java objects; 0 if unknown. */
	uint32_t thread_name;
	uint32_t string_value;
	uint32_t string_coder;
	uint32_t array_length;
	uint32_t array_items;
};

/* Whether the JVM has started, and Java code is running. */
bool hotspot_vm_has_started(struct target_reader *memory, const struct hotspot_layout *layout);

/* Fills in the rest from vm->layout. -ENOTSUP if this JVM cannot be read. */
int hotspot_vm_read(struct target_reader *memory, const struct machine *machine, struct problem *problem,
		    struct hotspot_vm *vm);
