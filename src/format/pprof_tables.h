/* A pprof message taken apart: everything but the samples, which are unpacked one at a time when asked for.
 * The bytes must outlive it. Nothing in it has been checked against anything else. */
#pragma once

#include "base/array.h"
#include "base/log.h"
#include "base/reader.h"
#include "base/table.h"
#include "format/pprof_quick.h"

/* Of strings, functions, locations, lines and the like together. */
#define PPROF_MAX_ENTRIES 20000000

struct pprof_value_type {
	int64_t type;
	int64_t unit;
};

struct pprof_line {
	uint64_t function_id;
	int64_t line;
};

struct pprof_location {
	uint64_t mapping_id;
	uint64_t address;
	uint32_t first_line;
	uint32_t line_count;
	/* For the reader: where its frames are, plus one, once they have been made. */
	uint32_t first_frame;
};

struct pprof_function {
	int64_t name;
	int64_t system_name;
	int64_t filename;
	/* For the reader: by whether it is inlined, its frame plus one, once one has been made in that mapping. */
	uint64_t mapping_id;
	uint32_t frames[2];
};

/* From a message's ID to its place in an array. Writers mostly count from 1, and those need no table. */
struct pprof_ids {
	size_t in_order;
	struct table others;
};

/* Memory for one unpacked message at a time. */
struct pprof_scratch {
	char *block;
	size_t used;
	size_t spilled_bytes;
	ARRAY(void *) spilled;
	int error;
};

struct pprof_tables {
	struct reader message;
	struct pprof_scratch scratch;
	struct pprof_quick_sample *quick_sample;
	size_t entries;
	/* Each string, with a NUL after it, and where it starts. */
	ARRAY(char) texts;
	ARRAY(size_t) strings;
	ARRAY(struct pprof_value_type) sample_types;
	ARRAY(int64_t) comments;
	ARRAY(struct pprof_line) lines;
	ARRAY(Pb__Mapping) mappings;
	ARRAY(struct pprof_function) functions;
	ARRAY(struct pprof_location) locations;
	struct pprof_ids mapping_ids, function_ids, location_ids;
	struct pprof_value_type period_type;
	int64_t period;
	int64_t time_nanos;
	int64_t duration_nanos;
	int64_t default_sample_type;
};

/* Locations and functions are passed over unless `with_code`.
 * -EBADMSG if it is not a protocol buffer, -E2BIG past the limits. Release it in any case. */
int pprof_tables_load(struct pprof_tables *tables, const void *bytes, size_t size, bool with_code);
void pprof_tables_release_cleanup(struct pprof_tables *tables);

/* NULL if there is no such string. */
const char *pprof_tables_string(const struct pprof_tables *tables, int64_t index);

/* As in PPROF_FIND(tables, location, id). NULL if there is none. */
#define PPROF_FIND(tables, what, id)                                                                                   \
	((__typeof__((tables)->what##s.items))pprof_ids_find(&(tables)->what##_ids, id, (tables)->what##s.items,       \
							     sizeof(*(tables)->what##s.items)))

static inline void *pprof_ids_find(const struct pprof_ids *ids, uint64_t id, void *items, size_t item_size)
{
	if (id && id <= ids->in_order)
		return (char *)items + (id - 1) * item_size;

	const size_t *index = table_find(&ids->others, &id);
	return index ? (char *)items + *index * item_size : NULL;
}

/* `cursor` starts as a copy of tables->message. The sample lasts until the next call, and is NULL at the end. */
int pprof_tables_next_sample(struct pprof_tables *tables, struct reader *cursor, const Pb__Sample **ret);
