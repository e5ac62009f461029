/* Where a sample caught compiled code making or leaving its frame, the next instructions show where the caller is. */
#pragma once

#include "runtime/hotspot/walk.h"

enum hotspot_ahead {
	HOTSPOT_AHEAD_UNSURE,
	HOTSPOT_AHEAD_FOUND,
	/* They jump to other code, so the frame may be gone. */
	HOTSPOT_AHEAD_LEAVES,
	/* As far as they go, the instructions neither move the stack pointer nor leave. */
	HOTSPOT_AHEAD_SETTLED,
};

/* `code` begins at the frame's program counter. `blob` is NULL if it is not known. */
enum hotspot_ahead hotspot_look_ahead(const struct cursor *cursor, struct code code, const struct hotspot_blob *blob,
				      uint32_t frame_bytes, struct hotspot_position *ret_caller);

/* The slow path of a collector's barrier lies after its method's body. It saves registers below the frame, calls the
 * JVM, restores them and jumps back. Returns how many bytes are below the frame at this code, or 0. */
uint32_t hotspot_count_pushed(const struct machine *machine, struct code code, const struct hotspot_blob *blob);
