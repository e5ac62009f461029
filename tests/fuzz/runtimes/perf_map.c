/* A perf map must read the same whole as in pieces, and every name in it must tidy. */
#include "runtime/perf_map/map.h"

#include <string.h>

#include "base/units.h"
#include "runtime/perf_map/name.h"

#define SMALL_BUDGET_BYTES (4 * KIB)
#define PIECE_BYTES 7

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(free) char *text = calloc(1, size + 1);
	CLEANUP(perf_map_free) struct perf_map *whole = NULL;
	CLEANUP(perf_map_free) struct perf_map *pieces = NULL;
	if (!text || perf_map_new(SMALL_BUDGET_BYTES, &whole) || perf_map_new(SMALL_BUDGET_BYTES, &pieces))
		return 0;

	memcpy(text, data, size);
	perf_map_feed(whole, text, size, 0);
	for (size_t at = 0; at < size; at += PIECE_BYTES)
		perf_map_feed(pieces, text + at, MIN(PIECE_BYTES, size - at), 0);

	for (const char *line = text; line; line = strchr(line + 1, '\n')) {
		uint64_t address = strtoull(line, NULL, 16);
		const char *name = perf_map_find(whole, address, 0);
		const char *again = perf_map_find(pieces, address, 0);
		if (name ? !again || strcmp(name, again) != 0 : again != NULL)
			abort();

		struct jit_name tidy;
		if (name)
			jit_name_tidy(name, &tidy);
		if (!*line)
			break;
	}
	return 0;
}
