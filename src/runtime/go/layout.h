/* Where a Go runtime keeps its goroutines. It is read from the live process, whose pointers have been relocated, and
 * from Go's own descriptions of its types, so there is no table of versions. */
#pragma once

#include "runtime/go/file.h"
#include "target/reader.h"

#define GO_MAX_REASONS 96
#define GO_REASON_BYTES 48
/* All the fields below lie within this. */
#define GO_GOROUTINE_BYTES 256

enum go_field {
	GO_STACK_TOP,
	GO_THREAD,
	GO_SP,
	GO_PC,
	GO_LINK,
	GO_FP,
	GO_STATUS,
	GO_ID,
	GO_REASON,
	/* How often it has left a thread, modulo 256. */
	GO_TURNS,
	GO_FIELD_COUNT,
};

struct go_layout {
	/* Of the slice of all goroutines. */
	uint64_t list;
	uint8_t offsets[GO_FIELD_COUNT];
	/* In brackets, as Go prints them. Empty past the last. */
	char reasons[GO_MAX_REASONS][GO_REASON_BYTES];
};

struct go_slice {
	uint64_t items;
	uint64_t count;
	uint64_t capacity;
};

/* False if it is not there, as before the runtime has started. */
bool go_layout_read(struct target_reader *memory, const struct go_file *file, uint64_t bias, struct go_layout *ret);

/* The string whose pointer and length are at an address. False if it does not fit. */
bool go_read_string(struct target_reader *memory, uint64_t address, char *ret, size_t size);
