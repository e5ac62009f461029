/* The parser's answers to requests about a file that is open. */
#pragma once

#include "helper/elf/file_map.h"
#include "helper/rules/rule_finder.h"
#include "wire/wire.h"

struct open_file {
	struct file_map map;
	Elf *elf;
	struct image image;
	struct names *names;
	struct rule_finder *finder; /* NULL until it is needed */
	uint64_t last_request;
	/* It was open when the last round of WIRE_DIGEST ended. */
	bool is_lasting;
};

/* The descriptor stays the caller's, and may be closed at once. For an archive, member_offset is a place in the
 * member that is wanted; if it is 0 the result is -EISDIR. */
int open_file_new(int fd, uint64_t member_offset, const struct names_options *options, struct open_file **ret);
void open_file_free(struct open_file *file);
DEFINE_CLEANUP(struct open_file *, open_file_free)

struct question {
	struct wire_request request;
	struct reader bytes;
	int fd;
};

/* Adds to the reply, and returns its status. */
int answer(struct open_file *file, struct question *question, struct wire_buffer *reply);
