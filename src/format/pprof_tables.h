/* A pprof message taken apart: everything but the samples, which are unpacked one at a time when asked for.
 * The bytes must outlive it. Nothing in it has been checked against anything else. */
#pragma once

#include "base/intern.h"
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
	struct intern texts;
	ARRAY(const char *) strings;
	ARRAY(struct pprof_value_type) sample_types;
	ARRAY(int64_t) comments;
	ARRAY(struct pprof_line) lines;
	/* By ID: Pb__Mapping, Pb__Function and struct pprof_location. */
	struct table mappings;
	struct table functions;
	struct table locations;
	struct pprof_value_type period_type;
	int64_t period;
	int64_t time_nanos;
	int64_t duration_nanos;
	int64_t default_sample_type;
};

/* -EBADMSG if it is not a protocol buffer, -E2BIG past the limits. Release it in any case. */
int pprof_tables_load(struct pprof_tables *tables, const void *bytes, size_t size);
void pprof_tables_release_cleanup(struct pprof_tables *tables);

/* NULL if there is no such string. */
const char *pprof_tables_string(const struct pprof_tables *tables, int64_t index);

/* `cursor` starts as a copy of tables->message. The sample lasts until the next call, and is NULL at the end. */
int pprof_tables_next_sample(struct pprof_tables *tables, struct reader *cursor, const Pb__Sample **ret);
