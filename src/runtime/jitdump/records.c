#include "runtime/jitdump/records.h"

#include <string.h>

#define MAGIC 0x4a695444
#define FLAG_CYCLE_TIMES 1

enum record_id {
	RECORD_CODE_LOAD,
	RECORD_CODE_MOVE,
};

struct file_header {
	uint32_t magic;
	uint32_t version;
	uint32_t size;
	uint32_t machine;
	uint32_t unused;
	uint32_t pid;
	uint64_t time;
	uint64_t flags;
};

struct record_header {
	uint32_t id;
	uint32_t size;
	uint64_t time;
};

/* Followed by the name and the code. */
struct code_load {
	uint32_t pid;
	uint32_t tid;
	uint64_t virtual_address;
	uint64_t address;
	uint64_t size;
	uint64_t index;
};

struct code_move {
	uint32_t pid;
	uint32_t tid;
	uint64_t virtual_address;
	uint64_t old_address;
	uint64_t new_address;
	uint64_t size;
	uint64_t index;
};

static bool read_struct(struct reader *reader, void *ret, size_t size)
{
	const void *bytes = reader_bytes(reader, size);
	if (bytes)
		memcpy(ret, bytes, size);
	return bytes;
}

/* These return whether the record was sound and was kept. */
static bool load_code(struct reader body, uint64_t time_ns, struct perf_map *map)
{
	char name[JITDUMP_MAX_HEAD_BYTES];
	struct code_load load;
	if (!read_struct(&body, &load, sizeof(load)))
		return false;

	snprintf(name, sizeof(name), "%.*s", (int)reader_left(&body), (const char *)body.bytes + body.position);
	return !perf_map_add(map, load.address, load.size, name, time_ns);
}

static bool move_code(struct reader body, uint64_t time_ns, struct perf_map *map)
{
	char name[JITDUMP_MAX_HEAD_BYTES];
	struct code_move move;
	if (!read_struct(&body, &move, sizeof(move)))
		return false;

	/* Code without a name must still hide what was there before. */
	snprintf(name, sizeof(name), "%s", perf_map_find(map, move.old_address, UINT64_MAX) ?: "");
	return !perf_map_add(map, move.new_address, move.size, name, time_ns);
}

/* Returns how long the header is; 0 if it has not all been written. */
static uint32_t parse_header(struct jitdump_parser *parser, struct reader piece)
{
	struct file_header header;
	if (!read_struct(&piece, &header, sizeof(header)))
		return 0;

	parser->is_damaged = header.magic != MAGIC || header.size < sizeof(header);
	parser->has_cycle_times = header.flags & FLAG_CYCLE_TIMES;
	return header.size;
}

/* Likewise for a record. */
static uint32_t parse_record(struct jitdump_parser *parser, struct reader piece, uint64_t now_ns, struct perf_map *map)
{
	struct record_header header;
	if (!read_struct(&piece, &header, sizeof(header)))
		return 0;
	if (header.size < sizeof(header)) {
		parser->is_damaged = true;
		return 0;
	}

	size_t body_bytes = MIN(header.size, JITDUMP_MAX_HEAD_BYTES) - sizeof(header);
	struct reader body = reader_of(reader_bytes(&piece, body_bytes), body_bytes);
	if (piece.failed)
		return 0;

	uint64_t time_ns = parser->has_cycle_times ? now_ns : MIN(header.time, now_ns);
	if (header.id == RECORD_CODE_LOAD)
		parser->is_damaged = !load_code(body, time_ns, map);
	else if (header.id == RECORD_CODE_MOVE)
		parser->is_damaged = !move_code(body, time_ns, map);
	if (!parser->has_cycle_times)
		parser->known_until_ns = time_ns;
	return header.size;
}

void jitdump_parse(struct jitdump_parser *parser, struct reader piece, uint64_t now_ns, struct perf_map *map)
{
	while (!parser->is_damaged) {
		uint32_t size = parser->offset ? parse_record(parser, piece, now_ns, map) : parse_header(parser, piece);

		parser->offset += size;
		if (!size || !reader_bytes(&piece, size))
			return;
	}
}
