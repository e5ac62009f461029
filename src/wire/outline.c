#include "wire/outline.h"

#include <string.h>

bool outline_equal(const struct outline *a, const struct outline *b)
{
	return a->file_bytes == b->file_bytes && strcmp(a->facts.build_id, b->facts.build_id) == 0 &&
	       memcmp(a->segments, b->segments, sizeof(a->segments)) == 0;
}

const struct segment *outline_at_offset(const struct outline *outline, uint64_t offset)
{
	const struct segment *found = NULL;

	for (size_t i = 0; i < outline->segment_count; i++) {
		const struct segment *segment = &outline->segments[i];
		if (offset - segment->offset < segment->size && (!found || segment->executable))
			found = segment;
	}
	return found;
}

const struct segment *outline_at_address(const struct outline *outline, uint64_t address)
{
	for (size_t i = 0; i < outline->segment_count; i++)
		if (address - outline->segments[i].address < outline->segments[i].size)
			return &outline->segments[i];
	return NULL;
}

bool outline_address_of(const struct outline *outline, uint64_t offset, uint64_t *ret_address)
{
	const struct segment *segment = outline_at_offset(outline, offset);
	if (segment)
		*ret_address = offset - segment->offset + segment->address;
	return segment;
}

bool outline_offset_of(const struct outline *outline, uint64_t address, uint64_t *ret_offset)
{
	const struct segment *segment = outline_at_address(outline, address);
	if (segment)
		*ret_offset = address - segment->address + segment->offset;
	return segment;
}
