/* What both the helper and its owner keep about a file. It crosses between them as plain bytes. */
#pragma once

#include "wire/facts.h"

#define OUTLINE_MAX_SEGMENTS 32

/* The part of a loaded segment that is in the file. */
struct segment {
	uint64_t offset;
	uint64_t address;
	uint64_t size;
	uint64_t executable;
};

struct outline {
	struct object_facts facts;
	uint64_t file_bytes;
	uint64_t data_start; /* the addresses that the writable segments span, with .bss */
	uint64_t data_end;
	uint64_t segment_count;
	struct segment segments[OUTLINE_MAX_SEGMENTS];
};

bool outline_equal(const struct outline *a, const struct outline *b);

/* Where a linker has let segments share bytes of the file, code wins. */
const struct segment *outline_at_offset(const struct outline *outline, uint64_t offset);
const struct segment *outline_at_address(const struct outline *outline, uint64_t address);

bool outline_address_of(const struct outline *outline, uint64_t offset, uint64_t *ret_address);
bool outline_offset_of(const struct outline *outline, uint64_t address, uint64_t *ret_offset);
