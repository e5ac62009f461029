/* What a runtime's walker may use. A walker is
 *
 *     __noinline int NAME_walk(__u32 slot)
 *
 * in src/runtime/NAME/walker.bpf.h. It writes at most RUNTIME_MAX_RECORD_BYTES to runtime_output(), and returns how
 * many, a multiple of 8. An interpreter writes its frames. A JIT writes notes about the stack that is about to be
 * copied, which it can read from record.stack_address up to scratch->copy_end.
 *
 * It becomes an object of its own (abi/walkers.h), which shares the maps and may add its own. It cannot see `settings`
 * or `controls`. On older kernels its calls may be 7 deep, or 8 if it is inline itself, and have 512 bytes of stack
 * together; tests/e2e/runtimes/test_walkers.py checks that on any kernel. */
#pragma once

#include "core/stack_copy.h"

/* A power of two that is more than all that comes before the runtime's part of a record. */
#define RUNTIME_OUTPUT_START 4096

static __always_inline __u8 *runtime_output(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	return scratch ? scratch->data + scratch->used % RUNTIME_OUTPUT_START : NULL;
}

/* A walker's state and its settings, as its own types. Only one walker runs at a time, so all share the room. */
#define RUNTIME_PART_AS(type, room)                                                                                    \
	({                                                                                                             \
		_Static_assert(sizeof(type) <= sizeof(room), #type " is too large");                                   \
		(type *)(room);                                                                                        \
	})
#define RUNTIME_WALK(scratch, type) RUNTIME_PART_AS(type, (scratch)->walk)
#define RUNTIME_DATA(scratch, type) RUNTIME_PART_AS(type, (scratch)->config.data)

static __always_inline int runtime_commit(__u32 slot, __u32 bytes)
{
	struct scratch *scratch = scratch_at(slot);

	if (scratch) {
		scratch->record.runtime_bytes = bytes;
		scratch->used += bytes;
	}
	return 0;
}

_Static_assert(SCRATCH_HEAD_BYTES < RUNTIME_OUTPUT_START, "the start of the runtime's part would wrap around");
_Static_assert(SCRATCH_HEAD_BYTES + RUNTIME_MAX_RECORD_BYTES + PAGE_BYTES <= SCRATCH_DATA_BYTES,
	       "a page of stack must fit after the runtime's part");
