/* A small heap is laid out here as V8 13 would, so that it can be moved and freed at chosen moments. The end-to-end
 * tests read real ones. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "runtime/v8/code.h"
#include "runtime/v8/lines.h"
#include "unit.h"

#define BASE (UINT64_C(1) << 40)
#define INTEGER(value) ((uint64_t)(value) << 32)
#define OBJECT(type, ...) put_object(type, (uint64_t[]){ __VA_ARGS__ }, LENGTH(((uint64_t[]){ __VA_ARGS__ })))
#define POSITION(offset, inlining) ((uint64_t)((offset) + 1) << 1 | (uint64_t)((inlining) + 1) << 31)

enum {
	WIDE = 0,
	JOINED = 9,
	NARROW = 8,
	SLICE = 11,
	THIN = 13,
	OTHER = 128,
	SHARED,
	SCOPE,
	SCRIPT,
	DEBUG_INFO,
	CODE,
	STREAM,
	TYPES,
};

static const struct v8_layout layout = { SHARED, SCOPE, SCRIPT, DEBUG_INFO, 8, 8, 16, 28, 16, 32, 48, 32 };
static const struct v8_code_layout code_layout = { CODE, STREAM, 8, 32, 0, 24, 2, 4, 1, false };

static uint64_t heap[8192];
static size_t used;
static struct v8_reader reader;

static bool read_heap(UNUSED struct target_reader *memory, uint64_t address, void *ret, size_t size)
{
	if (address - BASE > sizeof(heap) || size > sizeof(heap) - (address - BASE))
		return false;
	memcpy(ret, (char *)heap + (address - BASE), size);
	return true;
}

static uint64_t *words_of(uint64_t object)
{
	return heap + (object - BASE) / 8;
}

static void begin(void)
{
	static struct target_reader memory = { .read = read_heap };

	memset(heap, 0, sizeof(heap));
	for (used = 0; used < 2 * TYPES; used += 2)
		heap[used + 1] = INTEGER(used / 2);
	v8_reader_init(&reader, &memory, &layout, SIZE_MAX);
}

static uint64_t put_object(unsigned type, const uint64_t *fields, size_t count)
{
	uint64_t object = BASE + 8 * used + 1;

	heap[used] = BASE + 16 * type + 1;
	memcpy(heap + used + 1, fields, 8 * count);
	used += (count + 2) & ~1UL;
	return object;
}

static uint64_t put_bytes(unsigned type, size_t length, const void *bytes, size_t size)
{
	uint64_t fields[128] = { INTEGER(length) };

	memcpy(fields + 1, bytes, size);
	return put_object(type, fields, 2 + size / 8);
}

static uint64_t put_text(const char *text)
{
	return put_bytes(NARROW, strlen(text), text, strlen(text));
}

static uint64_t put_script(uint64_t source)
{
	return OBJECT(SCRIPT, source, put_text("/srv/a.js"), 0, INTEGER(7));
}

static uint64_t put_function(uint64_t name, unsigned start, unsigned end)
{
	uint64_t scope = OBJECT(SCOPE, 1 << 12, 0, 0, INTEGER(start), INTEGER(end), name, 0);
	return OBJECT(SHARED, scope, put_script(0), INTEGER(start));
}

/* The names of the record's frames, with a space after each. */
static const char *names(void)
{
	static char all[4096];
	struct v8_record record = v8_reader_record(&reader);
	struct v8_function function;
	struct v8_text text;
	char *end = all;

	*end = '\0';
	for (struct v8_note note; v8_record_next(&record, &note);) {
		if (note.type != V8_ITEM_FRAME)
			continue;
		assert_true(v8_record_function(&record, note.frame.function, &function));
		v8_record_text(&record, function.item.name, &text);
		end = stpcpy(stpcpy(end, text.utf8), " ");
	}
	return all;
}

static const char *name_of(uint64_t shared)
{
	v8_reader_begin(&reader, 1);
	v8_reader_note_frame(&reader, 0, OBJECT(OTHER, shared));
	return names();
}

static uint64_t put_tree(const char *text, size_t length, int depth, unsigned *seed)
{
	char padded[64];
	size_t half = rand_r(seed) % (length + 1);
	uint16_t wide[64];

	switch (rand_r(seed) % (depth ? 6 : 3)) {
	case 0:
		return put_bytes(NARROW, length, text, length);
	case 1:
		for (size_t i = 0; i < length; i++)
			wide[i] = text[i];
		return put_bytes(WIDE, length, wide, 2 * length);
	case 2:
		snprintf(padded, sizeof(padded), "???%.*s??", (int)length, text);
		return OBJECT(SLICE, INTEGER(length), put_text(padded), INTEGER(3));
	case 3:
		return OBJECT(THIN, INTEGER(length), put_tree(text, length, depth - 1, seed));
	default:
		return OBJECT(JOINED, INTEGER(length), put_tree(text, half, depth - 1, seed),
			      put_tree(text + half, length - half, depth - 1, seed));
	}
}

TEST(any_tree_of_strings_gives_its_text)
{
	for (unsigned round = 0; round < 2000; round++) {
		unsigned seed = round;
		begin();
		assert_string_equal(name_of(put_function(put_tree("Shop.prototype.sell", 19, 3, &seed), 0, 0)),
				    "Shop.prototype.sell ");
	}
}

TEST(a_string_that_never_ends_is_marked_as_cut)
{
	begin();
	uint64_t loop = OBJECT(JOINED, INTEGER(1000), put_text("a"), 0);
	words_of(loop)[3] = loop;
	assert_string_equal(name_of(put_function(loop, 0, 0)), "aaaaaaaaaaaaaaaa... ");
}

TEST(a_lone_surrogate_is_no_character)
{
	begin();
	assert_string_equal(name_of(put_function(put_bytes(WIDE, 4, u"\U00020BB7\xd842!", 8), 0, 0)), "𠮷?! ");
}

TEST(a_function_is_named_while_the_collector_copies_it)
{
	begin();
	uint64_t name = put_text("sell"), shared = put_function(name, 0, 0);
	words_of(name)[0] = OBJECT(NARROW, 0) - 1;
	words_of(shared)[0] = OBJECT(SHARED, 0) - 1;
	assert_string_equal(name_of(shared), "sell ");
}

TEST(what_is_no_function_gets_no_frame)
{
	begin();
	assert_string_equal(name_of(put_text("sell")), "");
	assert_string_equal(name_of(put_function(BASE - 7, 0, 0)), "");
}

TEST(a_word_that_was_tried_as_code_is_still_read_as_an_object)
{
	begin();
	uint64_t undefined = OBJECT(OTHER, 0), shared = OBJECT(SHARED, put_text("splice"), undefined, 0);
	v8_reader_begin(&reader, 1);
	v8_reader_note_code(&reader, undefined);
	v8_reader_note_code(&reader, shared);
	v8_reader_add_frame(&reader, 0, shared);
	assert_string_equal(names(), "splice ");
}

struct compiled {
	uint64_t start;
	uint64_t code;
	uint64_t literals;
};

static uint8_t *put_number(uint8_t *out, int64_t number)
{
	for (uint64_t rest = (uint64_t)number << 1 ^ (uint64_t)(number >> 63);; rest >>= 7) {
		*out++ = (rest & 127) | (rest > 127 ? 128 : 0);
		if (rest <= 127)
			return out;
	}
}

/* outer() has middle() from offset 32, and that has inner() from 48. The exits begin at 64. */
static struct compiled compile(void)
{
	const uint64_t entries[][2] = { { 0, POSITION(1, -1) }, { 32, POSITION(110, 0) }, { 48, POSITION(210, 1) } };
	uint8_t table[64], *end = table;
	uint64_t offset = -1, position = 0;

	begin();
	for (size_t i = 0; i < LENGTH(entries); offset = entries[i][0], position = entries[i++][1])
		end = put_number(put_number(end, entries[i][0] - offset), entries[i][1] - position);

	struct compiled ret = { .literals = OBJECT(OTHER, INTEGER(2), put_function(put_text("middle"), 100, 199),
						   put_function(put_text("inner"), 200, 299) | 2) };
	uint64_t inlinings = OBJECT(OTHER, INTEGER(32), POSITION(10, -1), 0, POSITION(120, 0), 1);
	uint64_t data = OBJECT(OTHER, INTEGER(6), 0, INTEGER(2), ret.literals, put_function(put_text("outer"), 0, 99),
			       inlinings, INTEGER(64));
	uint64_t stream = OBJECT(STREAM, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
	ret.start = stream - 1 + 32;
	ret.code = words_of(stream)[1] =
		OBJECT(CODE, data, put_bytes(OTHER, end - table, table, end - table), ret.start, 96);
	return ret;
}

static struct v8_address address_of(uint64_t pc, bool is_return)
{
	return (struct v8_address){ pc, v8_reader_hash_code(&reader, pc), is_return };
}

static const char *names_at(struct v8_address address)
{
	v8_reader_begin(&reader, 1);
	return v8_code_read(&reader, &code_layout, address) == V8_CODE_OPTIMIZED ? names() : "";
}

TEST(each_offset_has_the_functions_that_were_inlined_there)
{
	uint64_t start = compile().start;

	for (uint64_t offset = 0; offset < 96; offset++)
		assert_string_equal(names_at(address_of(start + offset, false)), offset < 32 || offset >= 64 ? "outer "
										 : offset < 48 ? "middle outer "
											       : "inner middle outer ");
	assert_string_equal(names_at(address_of(start + 48, true)), "middle outer ");
	assert_string_equal(names_at(address_of(start + 64, true)), "outer ");
	assert_string_equal(names_at(address_of(start + 96, false)), "");
}

TEST(code_that_has_changed_since_the_sample_gives_no_inlined_function)
{
	struct compiled compiled = compile();
	struct v8_address address = address_of(compiled.start + 50, false);

	words_of(compiled.literals)[3] = put_function(put_text("newcomer"), 300, 399);
	assert_string_equal(names_at(address), "outer ");

	words_of(compile().code)[3] += 64;
	assert_string_equal(names_at(address), "");

	words_of(compile().start)[6]++;
	assert_string_equal(names_at(address), "");
}

TEST(lines_end_where_javascript_says)
{
	static const size_t wanted[] = { 0, 0, 1, 1, 1, 2, 3, 4, 5, 5 };
	struct v8_lines lines;

	begin();
	struct v8_script_item script = { .id = 7,
					 .address = put_script(put_bytes(WIDE, 9, u"a\nb\r\n\r\u2028\u2029c", 18)) };
	assert_int_equal(v8_lines_read(&reader, &script, &lines), 0);
	for (size_t position = 0; position < LENGTH(wanted); position++)
		assert_int_equal(v8_lines_find(lines.starts.items, lines.starts.count, position), wanted[position]);
	free(lines.starts.items);

	script.id = 8;
	assert_int_equal(v8_lines_read(&reader, &script, &lines), -ESTALE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_tree_of_strings_gives_its_text),
		cmocka_unit_test(a_string_that_never_ends_is_marked_as_cut),
		cmocka_unit_test(a_lone_surrogate_is_no_character),
		cmocka_unit_test(a_function_is_named_while_the_collector_copies_it),
		cmocka_unit_test(what_is_no_function_gets_no_frame),
		cmocka_unit_test(a_word_that_was_tried_as_code_is_still_read_as_an_object),
		cmocka_unit_test(each_offset_has_the_functions_that_were_inlined_there),
		cmocka_unit_test(code_that_has_changed_since_the_sample_gives_no_inlined_function),
		cmocka_unit_test(lines_end_where_javascript_says),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
