/* What the kernel holds of a window once it has ended. */
#pragma once

#include "base/array.h"
#include "kernel/programs.h"
#include "kernel/records.h"

struct map_dump {
	uint64_t start_ns;
	uint64_t end_ns;
	uint8_t slot;
	/* Stack records, end to end: STACK_COUNTED ones from the maps, then SOURCE_LISTED ones. */
	uint8_t *records;
	size_t record_bytes;
	struct tally tally;
	/* The threads could not all be listed, so waits in progress may be missing. */
	bool is_listing_partial;
	/* Weight in the maps for which there was no memory. */
	uint64_t dropped[SOURCE_WEIGHTED];
};

/* Call it once the time given to programs_set_cut() has passed by MAX_SWITCH_LAG_NS. It empties the window's maps, and
 * cannot fail: what it cannot get is told in the dump. The caller frees `records`. */
void map_dump_take(struct programs *programs, struct map_dump *ret);

#define MAP_DUMP_FOREACH(record, dump)                                                                                 \
	for (const struct stack_record *record = (const void *)(dump)->records;                                        \
	     record && (const uint8_t *)record < (dump)->records + (dump)->record_bytes;                               \
	     record = (const void *)((const uint8_t *)record + stack_record_bytes(record)))
