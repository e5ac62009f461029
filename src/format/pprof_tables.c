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

static bool next_field(struct reader *cursor, struct field *ret)
{
	size_t start = cursor->position;
	uint64_t tag = reader_uleb128(cursor);
	struct field field = { .number = tag >> WIRE_TYPE_BITS, .wire_type = tag & ((1 << WIRE_TYPE_BITS) - 1) };

	if (field.wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
		reader_uleb128(cursor);
	else if (field.wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
		field.payload_size = reader_uleb128(cursor);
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
	intern_release(&tables->texts);
	free(tables->strings.items);
	free(tables->sample_types.items);
	free(tables->comments.items);
	free(tables->lines.items);
	table_release(&tables->mappings);
	table_release(&tables->functions);
	table_release(&tables->locations);
}

static int keep_by_id(struct table *table, uint64_t id, const void *value)
{
	bool created = false;
	void *slot = table_insert(table, &id, &created);

	if (!slot)
		return -ENOMEM;
	memcpy(slot, value, table->value_size);
	return created && id ? 0 : -EBADMSG;
}

static int keep_string(struct pprof_tables *tables, ProtobufCBinaryData text)
{
	uint32_t id = 0;

	for (size_t i = 0; i < text.len; i++)
		if (!text.data[i])
			text.data[i] = '?';
	int err = intern_add(&tables->texts, text.len ? (const void *)text.data : "", text.len, &id);
	return err ? err : ARRAY_PUSH(tables->strings, intern_get(&tables->texts, id));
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
	return keep_by_id(&tables->locations, message->id, &location);
}

/* `part` has one field set, and only comments come several to a field. */
static int keep_field(struct pprof_tables *tables, const Pb__Profile *part)
{
	tables->entries += 1 + part->n_comment;
	if (tables->entries > PPROF_MAX_ENTRIES)
		return -E2BIG;
	if (part->n_string_table)
		return keep_string(tables, part->string_table[0]);
	if (part->n_location)
		return keep_location(tables, part->location[0]);
	if (part->n_function)
		return keep_by_id(&tables->functions, part->function[0]->id, part->function[0]);
	if (part->n_mapping)
		return keep_by_id(&tables->mappings, part->mapping[0]->id, part->mapping[0]);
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

	if (has_length && field->number == LOCATION_FIELD &&
	    pprof_quick_location(field->payload, field->payload_size, &location))
		return keep_field(
			tables, &(Pb__Profile){ .n_location = 1, .location = &(Pb__Location *){ &location.message } });
	if (has_length && field->number == FUNCTION_FIELD &&
	    pprof_quick_function(field->payload, field->payload_size, &function))
		return keep_field(tables,
				  &(Pb__Profile){ .n_function = 1, .function = &(Pb__Function *){ &function } });
	/* A string with a NUL in it is mended in a copy. */
	if (has_length && field->number == STRING_FIELD && !memchr(field->payload, '\0', field->payload_size))
		return keep_field(tables, &(Pb__Profile){ .n_string_table = 1,
							  .string_table = &(ProtobufCBinaryData){
								  field->payload_size, (uint8_t *)field->payload } });

	const Pb__Profile *part = unpack(&tables->scratch, &pb__profile__descriptor, field->start, field->size);
	return part ? keep_field(tables, part) : tables->scratch.error;
}

int pprof_tables_load(struct pprof_tables *tables, const void *bytes, size_t size)
{
	*tables = (struct pprof_tables){
		.message = reader_of(bytes, size),
		.scratch.block = malloc(SCRATCH_BLOCK_BYTES),
		.quick_sample = malloc(sizeof(struct pprof_quick_sample)),
		.mappings = TABLE_OF(uint64_t, Pb__Mapping),
		.functions = TABLE_OF(uint64_t, Pb__Function),
		.locations = TABLE_OF(uint64_t, struct pprof_location),
	};
	if (!tables->scratch.block || !tables->quick_sample)
		return -ENOMEM;

	for (struct reader cursor = tables->message; reader_left(&cursor);) {
		struct field field;
		if (!next_field(&cursor, &field))
			return -EBADMSG;
		if (field.number == SAMPLE_FIELD)
			continue;
		int err = load_field(tables, &field);
		if (err)
			return err;
	}
	return 0;
}

const char *pprof_tables_string(const struct pprof_tables *tables, int64_t index)
{
	return (uint64_t)index < tables->strings.count ? tables->strings.items[index] : NULL;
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
