#include "runtime/perf_map/map.h"

#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/intern.h"

#define MAX_HEX_DIGITS 16

struct range {
	uint64_t start;
	uint64_t end;
	/* When it is known to have been there, if it took the place of other code; else 0. */
	uint64_t since_ns;
	uint32_t name;
	uint32_t serial;
};

/* Sorted ranges that do not overlap. */
struct layer {
	struct range *ranges;
	size_t count;
};

struct perf_map {
	/* The oldest first. Each is kept more than twice as large as the next, so that there are few to search and an
	 * entry is copied few times. */
	ARRAY(struct layer) layers;
	struct intern names;
	uint32_t next_serial;
	size_t max_bytes;
	bool dropped_entries;

	bool skips_line;
	size_t line_size;
	char line[PERF_MAP_MAX_LINE_BYTES + 1];
};

int perf_map_new(size_t max_bytes, struct perf_map **ret)
{
	struct perf_map *map = calloc(1, sizeof(*map));
	if (!map)
		return -ENOMEM;

	map->max_bytes = max_bytes;
	*ret = map;
	return 0;
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;

	perf_map_clear(map);
	free(map->layers.items);
	free(map);
}

void perf_map_clear(struct perf_map *map)
{
	ARRAY_FOREACH(layer, map->layers)
		free(layer->ranges);
	map->layers.count = 0;
	intern_release(&map->names);
}

static struct range part_of(struct range range, uint64_t start, uint64_t end)
{
	range.start = start;
	range.end = end;
	return range;
}

/* Writes `above` and what shows of `below` to out, and returns how many ranges that made. */
static size_t overlay(struct layer below, struct layer above, struct range *out)
{
	size_t count = 0;
	size_t next_above = 0;
	uint64_t done = 0;

	for (const struct range *range = below.ranges; range < below.ranges + below.count; range++) {
		for (; next_above < above.count && above.ranges[next_above].start < range->end; next_above++) {
			struct range cover = above.ranges[next_above];
			if (MAX(range->start, done) < cover.start)
				out[count++] = part_of(*range, MAX(range->start, done), cover.start);
			out[count++] = cover;
			done = cover.end;
		}
		if (done < range->end) {
			out[count++] = part_of(*range, MAX(range->start, done), range->end);
			done = range->end;
		}
	}
	while (next_above < above.count)
		out[count++] = above.ranges[next_above++];
	return count;
}

static void shrink(struct layer *layer)
{
	struct range *ranges = reallocarray(layer->ranges, MAX(layer->count, 1), sizeof(*ranges));
	if (ranges)
		layer->ranges = ranges;
}

static int merge_newest_layers(struct perf_map *map)
{
	struct layer *above = &map->layers.items[map->layers.count - 1];
	struct layer *below = above - 1;

	/* A range above can split one below in two. */
	struct range *ranges = reallocarray(NULL, below->count + 2 * above->count, sizeof(*ranges));
	if (!ranges)
		return -ENOMEM;

	size_t count = overlay(*below, *above, ranges);
	free(below->ranges);
	free(above->ranges);
	*below = (struct layer){ ranges, count };
	shrink(below);
	map->layers.count--;
	return 0;
}

/* Keeps the entries from that serial number on, and only their names. The map must be one layer. */
static int keep_since(struct perf_map *map, uint32_t first_serial)
{
	CLEANUP(intern_release) struct intern old_names = TAKE_OR(map->names, (struct intern){ 0 });
	struct layer *layer = &map->layers.items[0];
	size_t kept = 0;

	for (size_t i = 0; i < layer->count; i++) {
		struct range range = layer->ranges[i];
		if (range.serial < first_serial) {
			map->dropped_entries = true;
			continue;
		}
		int err = intern_add(&map->names, intern_get(&old_names, range.name),
				     intern_size(&old_names, range.name), &range.name);
		if (err)
			return err;
		layer->ranges[kept++] = range;
	}
	layer->count = kept;
	shrink(layer);
	return 0;
}

/* Frees at least a quarter of the budget, so that this is seldom needed. */
static int make_room(struct perf_map *map)
{
	int err = 0;
	while (!err && map->layers.count > 1)
		err = merge_newest_layers(map);

	for (uint32_t kept = map->next_serial; !err; kept /= 2) {
		err = keep_since(map, map->next_serial - kept);
		if (!kept || perf_map_bytes(map) <= map->max_bytes - map->max_bytes / 4)
			break;
	}
	return err;
}

static int compare_overlap(const void *key, const void *element)
{
	const struct range *wanted = key, *range = element;
	return wanted->end <= range->start ? -1 : wanted->start >= range->end;
}

/* From the newest layer that has one. */
static const struct range *find_overlap(const struct perf_map *map, uint64_t start, uint64_t end)
{
	struct range wanted = { .start = start, .end = end };
	const struct range *found = NULL;

	for (size_t i = map->layers.count; !found && i-- > 0;)
		found = bsearch(&wanted, map->layers.items[i].ranges, map->layers.items[i].count, sizeof(wanted),
				compare_overlap);
	return found;
}

/* A JVM writes all its entries each time, and one that is only repeated replaces nothing. */
static uint64_t since_of(const struct perf_map *map, const struct range *range, uint64_t written_ns)
{
	const struct range *old = find_overlap(map, range->start, range->end);
	if (!old)
		return 0;
	return old->name == range->name && old->start <= range->start && range->end <= old->end ? old->since_ns
												: written_ns;
}

static int add_entry(struct perf_map *map, uint64_t start, uint64_t end, const char *name, uint64_t written_ns)
{
	CLEANUP(free) struct range *range = malloc(sizeof(*range));
	if (!range || ARRAY_RESERVE(map->layers, 1))
		return -ENOMEM;

	*range = (struct range){ .start = start, .end = end, .serial = map->next_serial++ };
	int err = intern_add(&map->names, name, strlen(name), &range->name);
	if (err)
		return err;

	range->since_ns = since_of(map, range, written_ns);
	struct layer *layers = map->layers.items;
	layers[map->layers.count++] = (struct layer){ TAKE(range), 1 };
	while (!err && map->layers.count > 1 &&
	       layers[map->layers.count - 2].count <= 2 * layers[map->layers.count - 1].count)
		err = merge_newest_layers(map);

	return !err && perf_map_bytes(map) > map->max_bytes ? make_room(map) : err;
}

int perf_map_add(struct perf_map *map, uint64_t start, uint64_t size, const char *name, uint64_t written_ns)
{
	int err = size && size <= UINT64_MAX - start ? add_entry(map, start, start + size, name, written_ns) : 0;
	if (err)
		perf_map_clear(map);
	return err;
}

/* A number and the blanks after it. Returns what follows, or NULL. */
static const char *parse_hex(const char *text, uint64_t *ret)
{
	if (text[0] == '0' && tolower((unsigned char)text[1]) == 'x')
		text += strlen("0x");

	size_t digits = strspn(text, "0123456789abcdefABCDEF");
	size_t blanks = strspn(text + digits, " \t");
	if (!digits || digits > MAX_HEX_DIGITS || !blanks)
		return NULL;

	*ret = strtoull(text, NULL, 16);
	return text + digits + blanks;
}

static int add_line(struct perf_map *map, uint64_t written_ns)
{
	size_t length = strnlen(map->line, map->line_size);
	while (length && isspace((unsigned char)map->line[length - 1]))
		length--;
	map->line[length] = '\0';

	uint64_t start = 0;
	uint64_t size = 0;
	const char *name = parse_hex(map->line + strspn(map->line, " \t"), &start);
	if (name)
		name = parse_hex(name, &size);
	return name ? perf_map_add(map, start, size, name, written_ns) : 0;
}

int perf_map_feed(struct perf_map *map, const char *bytes, size_t size, uint64_t written_ns)
{
	int result = 0;

	while (size) {
		const char *newline = memchr(bytes, '\n', size);
		size_t length = newline ? (size_t)(newline - bytes) : size;
		size_t kept = MIN(length, PERF_MAP_MAX_LINE_BYTES - map->line_size);
		memcpy(map->line + map->line_size, bytes, kept);
		map->line_size += kept;
		if (!newline)
			break;

		if (!map->skips_line && add_line(map, written_ns))
			result = -ENOMEM;
		perf_map_restart(map, false);
		bytes += length + 1;
		size -= length + 1;
	}
	return result;
}

void perf_map_restart(struct perf_map *map, bool mid_line)
{
	map->line_size = 0;
	map->skips_line = mid_line;
}

const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t time_ns)
{
	const struct range *range = find_overlap(map, address, address + 1);
	return range && range->since_ns <= time_ns ? intern_get(&map->names, range->name) : NULL;
}

size_t perf_map_bytes(const struct perf_map *map)
{
	size_t bytes = intern_bytes(&map->names);
	ARRAY_FOREACH(layer, map->layers)
		bytes += layer->count * sizeof(struct range);
	return bytes;
}

bool perf_map_dropped_entries(const struct perf_map *map)
{
	return map->dropped_entries;
}
