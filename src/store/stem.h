/* The names of a window's files. They share a stem, "2026-12-25/20261225T074000.000Z": its start in UTC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profile/description.h"

#define STEM_NS_PER_DAY (UINT64_C(86400) * 1000000000)
#define STEM_DAY_LENGTH 10
#define STEM_TEMPORARY_SUFFIX ".tmp"

enum stem_file {
	STEM_METADATA,
	/* The running profile. It is gzipped pprof, but named so that a pattern for the kinds' files does not find it.
	 */
	STEM_RUNNING,
	STEM_EVENTS,
	/* From here on, each kind has its own. */
	STEM_FOLDED,
	STEM_FOLDED_GZIP,
	STEM_PPROF,
	STEM_FILE_COUNT,
};

struct stem_name {
	char text[80];
};

/* For messages: "2026-12-25T07:40:00Z". */
struct stem_name stem_time(uint64_t time_ns);
struct stem_name stem_day(uint64_t time_ns);
/* The day's folder and the stem. */
struct stem_name stem_path(uint64_t time_ns);
/* A file's name within its day's folder. The kind is ignored for a file that has none. */
struct stem_name stem_file_name(uint64_t time_ns, enum kind kind, enum stem_file file);
/* The name under which that file is written: hidden, and matched by no pattern that finds whole files. */
struct stem_name stem_temporary_name(uint64_t time_ns, enum kind kind, enum stem_file file);
const char *stem_suffix(enum stem_file file);

/* Every name that a window's files can have, by number. The metadata's is the first. */
#define STEM_NAME_COUNT (STEM_FOLDED + (KIND_COUNT - KIND_CPU) * (STEM_FILE_COUNT - STEM_FOLDED))
struct stem_name stem_possible_name(uint64_t time_ns, size_t index);

struct stem_parts {
	uint64_t time_ns;
	enum kind kind;
	enum stem_file file;
	bool temporary;
};

/* These accept exactly the names that the functions above give. */
bool stem_parse_day(const char *name, uint64_t *ret_ns);
bool stem_parse_file_name(const char *name, struct stem_parts *ret);
