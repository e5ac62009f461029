/* The .dwo and .dwp files of one program. With -gsplit-dwarf the program keeps only a skeleton of each unit, which
 * names the file that has the rest. A program may have thousands, so each is asked for when a sample first needs it.
 * A zeroed one has none. */
#pragma once

#include "base/array.h"
#include "base/reader.h"
#include "base/table.h"
#include "helper/elf/file_map.h"
#include "wire/facts.h"

enum split_section {
	SPLIT_INFO,
	SPLIT_ABBREV,
	SPLIT_STR_OFFSETS,
	SPLIT_RNGLISTS,
	SPLIT_STR,
	SPLIT_SECTION_COUNT,
};

/* One unit's part of each section. */
struct split_sections {
	struct reader parts[SPLIT_SECTION_COUNT];
};

/* What a skeleton says of its other half. The strings must outlive the split_files. */
struct split_link {
	uint64_t id;
	const char *name;
	const char *directory; /* may be NULL */
};

struct split_file {
	struct file_map map;
	struct split_sections sections;
	/* The table of units, if it is a package (.dwp). */
	struct reader index;
	/* The sections that were compressed. */
	void *unpacked[SPLIT_SECTION_COUNT];
};

struct split_files {
	ARRAY(struct split_link) wanted;
	/* So many of them have been asked for. */
	size_t asked_count;
	/* A unit's ID to its struct split_state. */
	struct table states;
	ARRAY(struct split_file) files;
	struct split_file package;
	size_t unpacked_bytes;
};

void split_files_release(struct split_files *files);
size_t split_files_bytes(const struct split_files *files);

/* -EAGAIN: its file is yet to be asked for. -ENOLINK: it was asked for, and not found. */
int split_files_find(struct split_files *files, const struct split_link *link, struct split_sections *ret);

bool split_files_has_wishes(const struct split_files *files);

/* Where the next file that is wanted may be. `path` is the program's. The count is 0 if none is wanted. */
void split_files_ask(struct split_files *files, const char *path, struct names_candidates *ret);

/* Takes the file that was last asked for. -ESTALE: it is of another build. -EFBIG: it unpacks to more than max_bytes.
 */
int split_files_attach(struct split_files *files, int fd, size_t max_bytes);
