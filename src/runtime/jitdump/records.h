/* Parses a jitdump file, in which a JIT describes each piece of code as it makes it. The format is perf's: see
 * tools/perf/Documentation/jitdump-specification.txt in Linux. It is fed the file in pieces and reads no file itself.
 */
#pragma once

#include "base/reader.h"
#include "runtime/perf_map/map.h"

/* Of a record that is longer, only this much needs to be there. The rest is code, which is skipped. */
#define JITDUMP_MAX_HEAD_BYTES PERF_MAP_MAX_LINE_BYTES

/* A zeroed one is at the start of a file. */
struct jitdump_parser {
	/* Where in the file the next piece must begin. */
	uint64_t offset;
	/* All code that was made before this time has been described. */
	uint64_t known_until_ns;
	bool has_cycle_times;
	bool is_damaged;
};

/* Adds the records that are in `piece` to the map. now_ns is a time after the piece was read. */
void jitdump_parse(struct jitdump_parser *parser, struct reader piece, uint64_t now_ns, struct perf_map *map);
