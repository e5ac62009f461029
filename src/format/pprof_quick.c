#include "format/pprof_quick.h"

#include "base/cleanup.h"

#define VARINT_BITS 7
#define VARINT_MORE 0x80
#define WIRE_TYPE_BITS 3
#define NUMBER_TAG(field) ((field) << WIRE_TYPE_BITS | PROTOBUF_C_WIRE_TYPE_VARINT)
#define BYTES_TAG(field) ((field) << WIRE_TYPE_BITS | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

/* From pprof.proto. */
enum {
	LOCATION_LINE = 4,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,
	SAMPLE_WAITS = 2001,
	SAMPLE_LONGEST_WAIT = 2002,
};

struct bytes {
	const uint8_t *at;
	const uint8_t *end;
};

static inline bool take_number(struct bytes *bytes, uint64_t *ret)
{
	uint64_t number = 0;

	for (unsigned shift = 0; bytes->at < bytes->end && shift < 64; shift += VARINT_BITS) {
		uint8_t byte = *bytes->at++;
		number |= (uint64_t)(byte & (VARINT_MORE - 1)) << shift;
		if (!(byte & VARINT_MORE)) {
			*ret = number;
			return true;
		}
	}
	return false;
}

/* A field is a number, or a length and then so many bytes. */
static inline bool take_field(struct bytes *bytes, uint64_t *ret_tag, uint64_t *ret_number, struct bytes *ret_inner)
{
	if (!take_number(bytes, ret_tag) || !take_number(bytes, ret_number))
		return false;

	uint64_t size = *ret_tag == BYTES_TAG(*ret_tag >> WIRE_TYPE_BITS) ? *ret_number : 0;
	if (size > (size_t)(bytes->end - bytes->at))
		return false;
	*ret_inner = (struct bytes){ bytes->at, bytes->at + size };
	bytes->at += size;
	return true;
}

static inline bool set_numbered(uint64_t tag, uint64_t number, uint64_t *fields, size_t count)
{
	uint64_t field = tag >> WIRE_TYPE_BITS;

	if (tag != NUMBER_TAG(field) || !field || field > count)
		return false;
	fields[field - 1] = number;
	return true;
}

/* A message whose fields are numbers, from 1 to `count`. */
static bool take_numbered(struct bytes bytes, uint64_t *fields, size_t count)
{
	uint64_t tag = 0, number = 0;

	while (bytes.at < bytes.end)
		if (!take_number(&bytes, &tag) || !take_number(&bytes, &number) ||
		    !set_numbered(tag, number, fields, count))
			return false;
	return true;
}

static bool take_packed(struct bytes bytes, uint64_t *numbers, size_t *count, size_t capacity)
{
	while (bytes.at < bytes.end)
		if (*count == capacity || !take_number(&bytes, &numbers[(*count)++]))
			return false;
	return true;
}

bool pprof_quick_function(const uint8_t *bytes, size_t size, Pb__Function *ret)
{
	uint64_t fields[5] = { 0 };
	bool is_plain = take_numbered((struct bytes){ bytes, bytes + size }, fields, LENGTH(fields));

	*ret = (Pb__Function){ .id = fields[0],
			       .name = (int64_t)fields[1],
			       .system_name = (int64_t)fields[2],
			       .filename = (int64_t)fields[3] };
	return is_plain;
}

static bool add_line(struct bytes bytes, struct pprof_quick_location *location)
{
	uint64_t fields[3] = { 0 };
	size_t index = location->message.n_line++;

	if (index == PPROF_QUICK_LINES || !take_numbered(bytes, fields, LENGTH(fields)))
		return false;
	location->lines[index] = (Pb__Line){ .function_id = fields[0], .line = (int64_t)fields[1] };
	location->pointers[index] = &location->lines[index];
	return true;
}

bool pprof_quick_location(const uint8_t *bytes, size_t size, struct pprof_quick_location *ret)
{
	struct bytes rest = { bytes, bytes + size }, inner;
	uint64_t fields[3] = { 0 }, tag = 0, number = 0;

	ret->message = (Pb__Location){ .line = ret->pointers };
	while (rest.at < rest.end)
		if (!take_field(&rest, &tag, &number, &inner) ||
		    !(tag == BYTES_TAG(LOCATION_LINE) ? add_line(inner, ret)
						      : set_numbered(tag, number, fields, LENGTH(fields))))
			return false;
	ret->message.id = fields[0];
	ret->message.mapping_id = fields[1];
	ret->message.address = fields[2];
	return true;
}

static bool add_label(struct bytes bytes, struct pprof_quick_sample *sample)
{
	uint64_t fields[4] = { 0 };
	size_t index = sample->message.n_label++;

	if (index == PPROF_QUICK_LABELS || !take_numbered(bytes, fields, LENGTH(fields)))
		return false;
	sample->labels[index] = (Pb__Label){ .key = (int64_t)fields[0],
					     .str = (int64_t)fields[1],
					     .num = (int64_t)fields[2],
					     .num_unit = (int64_t)fields[3] };
	sample->pointers[index] = &sample->labels[index];
	return true;
}

bool pprof_quick_sample(const uint8_t *bytes, size_t size, struct pprof_quick_sample *ret)
{
	struct bytes rest = { bytes, bytes + size }, inner;
	Pb__Sample *message = &ret->message;
	uint64_t tag = 0, number = 0;
	bool is_plain = true;

	*message =
		(Pb__Sample){ .location_id = ret->locations, .value = (int64_t *)ret->values, .label = ret->pointers };
	while (is_plain && rest.at < rest.end) {
		if (!take_field(&rest, &tag, &number, &inner))
			return false;
		if (tag == BYTES_TAG(SAMPLE_LABEL))
			is_plain = add_label(inner, ret);
		else if (tag == BYTES_TAG(SAMPLE_LOCATIONS))
			is_plain = take_packed(inner, ret->locations, &message->n_location_id, PPROF_QUICK_DEPTH);
		else if (tag == BYTES_TAG(SAMPLE_VALUES))
			is_plain = take_packed(inner, ret->values, &message->n_value, PPROF_QUICK_VALUES);
		else if (tag == NUMBER_TAG(SAMPLE_WAITS))
			message->waits = number;
		else if (tag == NUMBER_TAG(SAMPLE_LONGEST_WAIT))
			message->longest_wait_us = number;
		else
			is_plain = false;
	}
	return is_plain;
}
