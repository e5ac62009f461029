#include "format/pprof_tables.h"

#include <stdalign.h>
#include <string.h>

#include "format/pprof.h"

#define WIRE_TYPE_BITS 3
#define SAMPLE_FIELD 2
#define LOCATION_FIELD 4
#define FUNCTION_FIELD 5
#define STRING_FIELD 6
#define LAST_KNOWN_FIELD 15
#define SCRATCH_BLOCK_BYTES (64 * KIB)
#define MAX_SPILLED_BYTES (128 * MIB)
#define MIN_FIELDS_TO_RECOGNIZE 3

/* Only the top level is walked here, so that protobuf-c never holds more than one field of it. */
struct field {
	uint64_t number;
	unsigned wire_type;
	const uint8_t *start;
	size_t size;
	const uint8_t *payload;
	size_t payload_size;
};

/* Nearly all tags and lengths take one byte. */
static inline uint64_t next_number(struct reader *cursor)
{
	if (reader_left(cursor) && cursor->bytes[cursor->position] <= INT8_MAX)
		return cursor->bytes[cursor->position++];
	return reader_uleb128(cursor);
}

static bool next_field(struct reader *cursor, struct field *ret)
{
	size_t start = cursor->position;
	uint64_t tag = next_number(cursor);
	struct field field = { .number = tag >> WIRE_TYPE_BITS, .wire_type = tag & ((1 << WIRE_TYPE_BITS) - 1) };

	if (field.wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
		reader_uleb128(cursor);
	else if (field.wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
		field.payload_size = next_number(cursor);
	else if (field.wire_type == PROTOBUF_C_WIRE_TYPE_64BIT)
		field.payload_size = sizeof(uint64_t);
	else if (field.wire_type == PROTOBUF_C_WIRE_TYPE_32BIT)
		field.payload_size = sizeof(uint32_t);
	else
		return false;
	field.payload = reader_bytes(cursor, field.payload_size);
	field.start = cursor->bytes + start;
	field.size = cursor->position - start;
	*ret = field;
	return !cursor->failed && field.number;
}

static bool is_pprof_field(const struct field *field)
{
	const ProtobufCFieldDescriptor *known =
		protobuf_c_message_descriptor_get_field(&pb__profile__descriptor, field->number);
	bool has_length = field->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;

	if (field->number > LAST_KNOWN_FIELD || (!has_length && field->wire_type != PROTOBUF_C_WIRE_TYPE_VARINT))
		return false;
	if (known && known->type != PROTOBUF_C_TYPE_INT64)
		return has_length;
	return !has_length || (known && known->label == PROTOBUF_C_LABEL_REPEATED);
}

bool pprof_recognize(struct byte_view head)
{
	struct reader cursor = reader_of(head.bytes, head.size);
	struct field field;
	size_t fields = 0;

	/* The empty string that every table starts with, or the tag of any message's first field. */
	if (!memchr(head.bytes, '\0', head.size) && !memchr(head.bytes, '\b', head.size))
		return false;
	for (; reader_left(&cursor) && next_field(&cursor, &field); fields++)
		if (!is_pprof_field(&field))
			return false;
	return fields >= MIN_FIELDS_TO_RECOGNIZE && (cursor.failed || !reader_left(&cursor));
}

static void *scratch_allocate(void *context, size_t size)
{
	struct pprof_scratch *scratch = context;

	if (size <= SCRATCH_BLOCK_BYTES - scratch->used) {
		void *memory = scratch->block + scratch->used;
		scratch->used += (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
		return memory;
	}
	scratch->spilled_bytes += size;
	if (scratch->spilled_bytes > MAX_SPILLED_BYTES) {
		scratch->error = -E2BIG;
		return NULL;
	}
	void *memory = malloc(size);
	if (memory && !ARRAY_PUSH(scratch->spilled, memory))
		return memory;
	free(memory);
	scratch->error = -ENOMEM;
	return NULL;
}

static void scratch_keep(UNUSED void *context, UNUSED void *memory)
{
}

static void scratch_clear(struct pprof_scratch *scratch)
{
	ARRAY_FOREACH(memory, scratch->spilled)
		free(*memory);
	scratch->spilled.count = scratch->spilled_bytes = scratch->used = 0;
	scratch->error = -EBADMSG;
}

/* NULL on failure, with the cause in scratch->error. */
static void *unpack(struct pprof_scratch *scratch, const ProtobufCMessageDescriptor *type, const uint8_t *bytes,
		    size_t size)
{
	ProtobufCAllocator allocator = { scratch_allocate, scratch_keep, scratch };

	scratch_clear(scratch);
	return protobuf_c_message_unpack(type, &allocator, size, bytes);
}

void pprof_tables_release_cleanup(struct pprof_tables *tables)
{
	scratch_clear(&tables->scratch);
	free(tables->scratch.block);
	free(tables->quick_sample);
	free(tables->scratch.spilled.items);
	free(tables->texts.items);
	free(tables->strings.items);
	free(tables->sample_types.items);
	free(tables->comments.items);
	free(tables->lines.items);
	free(tables->mappings.items);
	free(tables->functions.items);
	free(tables->locations.items);
	table_release(&tables->mapping_ids.others);
	table_release(&tables->function_ids.others);
	table_release(&tables->location_ids.others);
}

static int add_id(struct pprof_ids *ids, uint64_t id, size_t index)
{
	bool created = false;

	if (id == index + 1 && ids->in_order == index) {
		ids->in_order++;
		return 0;
	}
	if (id <= ids->in_order)
		return -EBADMSG;

	size_t *slot = table_insert(&ids->others, &id, &created);
	if (!slot)
		return -ENOMEM;
	*slot = index;
	return created ? 0 : -EBADMSG;
}

static int keep_string(struct pprof_tables *tables, const uint8_t *bytes, size_t size)
{
	if (ARRAY_RESERVE(tables->texts, size + 1) || ARRAY_PUSH(tables->strings, tables->texts.count))
		return -ENOMEM;

	char *text = tables->texts.items + tables->texts.count;
	if (size)
		memcpy(text, bytes, size);
	for (char *nul; (nul = memchr(text, '\0', size)); size -= nul - text, text = nul)
		*nul = '?';
	text[size] = '\0';
	tables->texts.count = text + size + 1 - tables->texts.items;
	return 0;
}

static int keep_function(struct pprof_tables *tables, const Pb__Function *message)
{
	struct pprof_function function = { .name = message->name,
					   .system_name = message->system_name,
					   .filename = message->filename };

	return add_id(&tables->function_ids, message->id, tables->functions.count)
		       ?: ARRAY_PUSH(tables->functions, function);
}

static int keep_location(struct pprof_tables *tables, const Pb__Location *message)
{
	struct pprof_location location = { message->mapping_id, message->address, tables->lines.count, message->n_line,
					   0 };

	tables->entries += message->n_line;
	for (size_t i = 0; i < message->n_line; i++)
		if (ARRAY_PUSH(tables->lines,
			       (struct pprof_line){ message->line[i]->function_id, message->line[i]->line }))
			return -ENOMEM;
	return add_id(&tables->location_ids, message->id, tables->locations.count)
		       ?: ARRAY_PUSH(tables->locations, location);
}

/* `part` has one field set, and only comments come several to a field. */
static int keep_field(struct pprof_tables *tables, const Pb__Profile *part)
{
	tables->entries += part->n_comment;
	if (tables->entries > PPROF_MAX_ENTRIES)
		return -E2BIG;
	if (part->n_location)
		return keep_location(tables, part->location[0]);
	if (part->n_function)
		return keep_function(tables, part->function[0]);
	if (part->n_mapping)
		return add_id(&tables->mapping_ids, part->mapping[0]->id, tables->mappings.count)
			       ?: ARRAY_PUSH(tables->mappings, *part->mapping[0]);
	if (part->n_sample_type)
		return ARRAY_PUSH(tables->sample_types,
				  (struct pprof_value_type){ part->sample_type[0]->type, part->sample_type[0]->unit });
	for (size_t i = 0; i < part->n_comment; i++)
		if (ARRAY_PUSH(tables->comments, part->comment[i]))
			return -ENOMEM;

	if (part->period_type)
		tables->period_type = (struct pprof_value_type){ part->period_type->type, part->period_type->unit };
	tables->period = MAX(tables->period, part->period);
	tables->time_nanos = MAX(tables->time_nanos, part->time_nanos);
	tables->duration_nanos = MAX(tables->duration_nanos, part->duration_nanos);
	tables->default_sample_type = MAX(tables->default_sample_type, part->default_sample_type);
	return 0;
}

static int load_field(struct pprof_tables *tables, const struct field *field)
{
	bool has_length = field->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
	struct pprof_quick_location location;
	Pb__Function function;

	if (++tables->entries > PPROF_MAX_ENTRIES)
		return -E2BIG;
	if (has_length && field->number == LOCATION_FIELD &&
	    pprof_quick_location(field->payload, field->payload_size, &location))
		return keep_location(tables, &location.message);
	if (has_length && field->number == FUNCTION_FIELD &&
	    pprof_quick_function(field->payload, field->payload_size, &function))
		return keep_function(tables, &function);
	if (has_length && field->number == STRING_FIELD)
		return keep_string(tables, field->payload, field->payload_size);

	const Pb__Profile *part = unpack(&tables->scratch, &pb__profile__descriptor, field->start, field->size);
	return part ? keep_field(tables, part) : tables->scratch.error;
}

int pprof_tables_load(struct pprof_tables *tables, const void *bytes, size_t size, bool with_code)
{
	*tables = (struct pprof_tables){
		.message = reader_of(bytes, size),
		.scratch.block = malloc(SCRATCH_BLOCK_BYTES),
		.quick_sample = malloc(sizeof(struct pprof_quick_sample)),
		.mapping_ids.others = TABLE_OF(uint64_t, size_t),
		.function_ids.others = TABLE_OF(uint64_t, size_t),
		.location_ids.others = TABLE_OF(uint64_t, size_t),
	};
	if (!tables->scratch.block || !tables->quick_sample)
		return -ENOMEM;

	for (struct reader cursor = tables->message; reader_left(&cursor);) {
		struct field field;
		if (!next_field(&cursor, &field))
			return -EBADMSG;
		if (field.number == SAMPLE_FIELD ||
		    (!with_code && (field.number == LOCATION_FIELD || field.number == FUNCTION_FIELD)))
			continue;
		int err = load_field(tables, &field);
		if (err)
			return err;
	}
	return 0;
}

const char *pprof_tables_string(const struct pprof_tables *tables, int64_t index)
{
	return (uint64_t)index < tables->strings.count ? tables->texts.items + tables->strings.items[index] : NULL;
}

int pprof_tables_next_sample(struct pprof_tables *tables, struct reader *cursor, const Pb__Sample **ret)
{
	struct field field;

	*ret = NULL;
	while (reader_left(cursor) && next_field(cursor, &field)) {
		if (field.number != SAMPLE_FIELD)
			continue;
		*ret = pprof_quick_sample(field.payload, field.payload_size, tables->quick_sample)
			       ? &tables->quick_sample->message
			       : unpack(&tables->scratch, &pb__sample__descriptor, field.payload, field.payload_size);
		return *ret ? 0 : tables->scratch.error;
	}
	return 0;
}
