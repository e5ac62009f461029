#include "runtime/hotspot/methods.h"

#include <string.h>

#define MAX_SYMBOL_BYTES 512
#define SYMBOL_HEAD_BYTES 16
#define MAX_LINES_BYTES (256 << 10)
#define BODY_HAS_LINES 0x1
/* An entry of a line table is one byte with both steps in it, or this byte and two packed numbers. */
#define LINES_ESCAPE 0xff
#define LINE_STEP_BITS 3
/* Three packed numbers. */
#define SCOPE_HEAD_BYTES 15

#define FIRST_HIGH_SURROGATE 0xd800
#define FIRST_LOW_SURROGATE 0xdc00
#define SURROGATE_BITS 10
#define FIRST_PAIRED_CODE_POINT 0x10000
#define UTF8_TAIL 0x80
#define UTF8_TAIL_BITS 6
#define UTF8_TAIL_MASK 0x3f
#define UTF8_MAX_BYTES 4

static size_t encode_utf8(uint32_t code_point, char ret[UTF8_MAX_BYTES])
{
	static const struct {
		uint32_t limit;
		uint8_t lead;
	} forms[UTF8_MAX_BYTES] = { { 0x80, 0 }, { 0x800, 0xc0 }, { 0x10000, 0xe0 }, { UINT32_MAX, 0xf0 } };
	size_t tails = 0;

	while (code_point >= forms[tails].limit)
		tails++;
	for (size_t i = tails; i; i--, code_point >>= UTF8_TAIL_BITS)
		ret[i] = (char)(UTF8_TAIL | (code_point & UTF8_TAIL_MASK));
	ret[0] = (char)(forms[tails].lead | code_point);
	return tails + 1;
}

void hotspot_text_from_units(struct reader *units, size_t unit_bytes, char *ret, size_t size)
{
	size_t used = 0;

	while (reader_left(units) >= unit_bytes) {
		uint32_t unit = reader_unsigned(units, unit_bytes);
		char bytes[UTF8_MAX_BYTES];

		if (unit >= FIRST_HIGH_SURROGATE && unit < FIRST_LOW_SURROGATE)
			unit = FIRST_PAIRED_CODE_POINT + ((unit - FIRST_HIGH_SURROGATE) << SURROGATE_BITS) +
			       reader_unsigned(units, unit_bytes) % (1 << SURROGATE_BITS);
		size_t length = encode_utf8(unit ?: '?', bytes);
		if (used + length >= size)
			break;
		memcpy(ret + used, bytes, length);
		used += length;
	}
	ret[used] = '\0';
}

/* A symbol is UTF-16, with each unit coded as UTF-8 codes a character. */
static size_t decode_units(struct reader *text, uint16_t *ret)
{
	size_t count = 0;

	while (reader_left(text)) {
		uint8_t lead = reader_unsigned(text, 1);
		int ones = __builtin_clz(~((uint32_t)lead << (sizeof(uint32_t) - 1) * CHAR_BIT));
		uint32_t unit = lead & UINT8_MAX >> ones;

		while (--ones > 0)
			unit = unit << UTF8_TAIL_BITS | (reader_unsigned(text, 1) & UTF8_TAIL_MASK);
		if (!text->failed)
			ret[count++] = unit;
		else
			break;
	}
	return count;
}

bool hotspot_read_symbol(struct target_reader *memory, const struct hotspot_vm *vm, uint64_t symbol, char *ret,
			 size_t size)
{
	const struct hotspot_layout *layout = &vm->layout;
	uint8_t bytes[SYMBOL_HEAD_BYTES + MAX_SYMBOL_BYTES];
	uint16_t units[sizeof(bytes)];
	struct reader text = hotspot_read_some(memory, symbol, bytes, symbol ? sizeof(bytes) : 0);

	/* Where the length shares a number with the reference count, it is the upper half. */
	reader_seek(&text, layout->at[JVM_SYMBOL_LENGTH] + layout->bytes[JVM_SYMBOL_LENGTH] - sizeof(uint16_t));
	size_t length = MIN(reader_unsigned(&text, sizeof(uint16_t)), MAX_SYMBOL_BYTES);
	reader_seek(&text, layout->at[JVM_SYMBOL_TEXT]);
	const void *body = reader_bytes(&text, length);
	if (text.failed || !length)
		return false;

	text = reader_of(body, length);
	text = reader_of(units, decode_units(&text, units) * sizeof(*units));
	hotspot_text_from_units(&text, sizeof(*units), ret, size);
	return ret[0];
}

bool hotspot_read_class_name(struct target_reader *memory, const struct hotspot_vm *vm, uint64_t symbol, char *ret,
			     size_t size)
{
	if (!hotspot_read_symbol(memory, vm, symbol, ret, size))
		return false;

	char *address = strstr(ret, "+0x");
	if (address)
		*address = '\0';
	for (char *slash = ret; (slash = strchr(slash, '/'));)
		*slash = '.';
	return true;
}

/* The table need not be in order. */
static uint32_t find_line(struct reader *table, int version, int32_t bytecode)
{
	uint32_t position = 0, line = 0, best_position = 0, best_line = 0;

	for (uint8_t byte; (byte = reader_unsigned(table, 1));) {
		position += byte == LINES_ESCAPE ? hotspot_unpack_signed(table, version) : byte >> LINE_STEP_BITS;
		line += byte == LINES_ESCAPE ? hotspot_unpack_signed(table, version) : byte % (1 << LINE_STEP_BITS);
		if (position == (uint32_t)bytecode)
			return line;
		if (position < (uint32_t)bytecode && position >= best_position) {
			best_position = position;
			best_line = line;
		}
	}
	return table->failed ? 0 : best_line;
}

/* The line table follows the bytecodes. */
static uint32_t read_line(struct target_reader *memory, const struct hotspot_layout *layout, uint64_t body,
			  int32_t bytecode)
{
	if (bytecode < 0 || !(hotspot_get(memory, layout, body, JVM_BODY_FLAGS) & BODY_HAS_LINES))
		return 0;

	size_t start = layout->at[JVM_BODY_BYTES] + hotspot_get(memory, layout, body, JVM_BODY_CODE_SIZE);
	size_t size = hotspot_get(memory, layout, body, JVM_BODY_WORDS) * sizeof(uint64_t) - start;
	CLEANUP(free) uint8_t *bytes = size && size <= MAX_LINES_BYTES ? malloc(size) : NULL;
	struct reader table = reader_of(bytes, size);
	return bytes && target_read(memory, body + start, bytes, size) ? find_line(&table, layout->version, bytecode)
								       : 0;
}

bool hotspot_read_name(struct target_reader *memory, const struct hotspot_vm *vm, struct hotspot_scope scope,
		       bool with_line, struct hotspot_name *ret)
{
	const struct hotspot_layout *layout = &vm->layout;
	struct hotspot_method method;
	if (!hotspot_read_method(memory, &vm->process, scope.method, &method) ||
	    !hotspot_read_class_name(memory, vm, method.class_name, ret->function, MAX_SYMBOL_BYTES))
		return false;

	size_t used = strlen(ret->function);
	ret->function[used++] = '.';
	ret->file[0] = '\0';
	ret->line = 0;
	if (with_line) {
		uint64_t index = hotspot_get(memory, layout, method.pool, JVM_POOL_SOURCE_INDEX)
					 ?: hotspot_get(memory, layout, method.class, JVM_CLASS_SOURCE_INDEX);
		hotspot_read_symbol(memory, vm, hotspot_pool_symbol(memory, &vm->process, method.pool, index),
				    ret->file, sizeof(ret->file));
		ret->line = read_line(memory, layout, method.body, scope.bytecode);
	}
	return hotspot_read_symbol(memory, vm, method.name, ret->function + used, sizeof(ret->function) - used);
}

/* A scope begins with its caller's scope, its method's index from 1, and its position in the bytecodes from -1. */
size_t hotspot_read_scopes(struct target_reader *memory, const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			   int32_t scope, struct hotspot_scope ret[HOTSPOT_MAX_SCOPES])
{
	int version = vm->layout.version;
	size_t count = 0;

	if (!scope) {
		ret[0] = (struct hotspot_scope){ blob->method, HOTSPOT_NO_BYTECODE };
		return 1;
	}
	while (scope > 0 && count < HOTSPOT_MAX_SCOPES) {
		uint8_t bytes[SCOPE_HEAD_BYTES];
		struct reader head = hotspot_read_some(memory, blob->scopes + scope, bytes, sizeof(bytes));

		scope = (int32_t)hotspot_unpack(&head, version);
		uint64_t index = hotspot_unpack(&head, version);
		int32_t bytecode = (int32_t)(hotspot_unpack(&head, version) - 1);
		if (head.failed || !index)
			return 0;
		ret[count++] = (struct hotspot_scope){
			target_read_word(memory, blob->metadata + (index - 1) * sizeof(uint64_t)), MAX(bytecode, 0)
		};
	}
	return scope ? 0 : count;
}
