/* A jitdump file must read the same whole as when it is followed while it grows. */
#include <string.h>

#include "base/units.h"
#include "runtime/jitdump/records.h"

#define SMALL_BUDGET_BYTES (4 * KIB)
#define GROWTH_BYTES 13
#define NOW_NS 1000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(perf_map_free) struct perf_map *whole = NULL;
	CLEANUP(perf_map_free) struct perf_map *grown = NULL;
	struct jitdump_parser at_once = { 0 }, following = { 0 };
	if (perf_map_new(SMALL_BUDGET_BYTES, &whole) || perf_map_new(SMALL_BUDGET_BYTES, &grown))
		return 0;

	jitdump_parse(&at_once, reader_of(data, size), NOW_NS, whole);
	for (size_t end = size % GROWTH_BYTES; end <= size; end += GROWTH_BYTES)
		if (following.offset < end)
			jitdump_parse(&following, reader_of(data + following.offset, end - following.offset), NOW_NS,
				      grown);
	if (at_once.offset != following.offset || at_once.is_damaged != following.is_damaged)
		abort();

	for (uint64_t at = 0, address; at + sizeof(address) <= size; at++) {
		memcpy(&address, data + at, sizeof(address));
		const char *name = perf_map_find(whole, address, NOW_NS),
			   *again = perf_map_find(grown, address, NOW_NS);
		if (name ? !again || strcmp(name, again) != 0 : again != NULL)
			abort();
	}
	return 0;
}
