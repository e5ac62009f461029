/* The JVM's codings, written here from their descriptions. The end-to-end tests read real JVMs. */
#include <string.h>

#include "runtime/hotspot/methods.h"
#include "unit.h"

#define BASE 0x10000
#define SEGMENT_SHIFT 6

struct memory {
	struct target_reader reader;
	uint8_t bytes[4096];
};

static bool read_memory(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	const struct memory *memory = (struct memory *)reader;
	bool fits = address >= BASE && address - BASE + size <= sizeof(memory->bytes);

	if (fits)
		memcpy(ret, memory->bytes + (address - BASE), size);
	return fits;
}

static size_t pack(uint32_t value, uint32_t least, uint8_t *ret)
{
	uint32_t low_bytes = 192 - least;
	size_t count = 0;

	for (; value >= low_bytes && count < 4; value >>= 6) {
		value -= low_bytes;
		ret[count++] = 192 + value % 64;
	}
	ret[count++] = least + value;
	return count;
}

static void packed_numbers_read_back_in_both_codings(UNUSED void **state)
{
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		uint32_t value = (next_random(&seed) << 1 | round % 2) >> next_random(&seed) % 32;
		bool is_new = next_random(&seed) % 2;
		uint8_t bytes[5];
		struct reader reader = reader_of(bytes, pack(value, is_new, bytes));

		assert_int_equal(hotspot_unpack(&reader, is_new ? 20 : 19), value);
		assert_true(!reader.failed && !reader_left(&reader));
	}
}

static void assert_class_name(const char *symbol, size_t room, const char *expected)
{
	struct hotspot_vm vm = { .layout = { .at = { [JVM_SYMBOL_LENGTH] = 4, [JVM_SYMBOL_TEXT] = 6 },
					     .bytes = { [JVM_SYMBOL_LENGTH] = 2 } } };
	struct memory memory = { .reader.read = read_memory };
	size_t length = strlen(symbol), at = sizeof(memory.bytes) - 6 - length;
	char name[100];

	/* It ends where the mapping does. */
	memory.bytes[at + 4] = length;
	memcpy(memory.bytes + at + 6, symbol, length);
	assert_true(hotspot_read_class_name(&memory.reader, &vm, BASE + at, name, room));
	assert_string_equal(name, expected);
}

static void class_names_are_as_java_writes_them(UNUSED void **state)
{
	assert_class_name("java/util/Map$Entry", 100, "java.util.Map$Entry");
	assert_class_name("a/Shop$$Lambda$7+0x00007f9518000a08", 100, "a.Shop$$Lambda$7");
	/* U+20BB7 as two surrogates, and a NUL in two bytes. */
	assert_class_name("gr\xc3\xb6\xed\xa1\x82\xed\xbe\xb7\xc0\x80", 100, "grö𠮷?");
	assert_class_name("ab\xe8\xa8\x88", 5, "ab");
}

static void a_blob_is_found_from_any_of_its_segments_until_it_is_freed(UNUSED void **state)
{
	enum {
		SEGMENTS = 700,
		MAP = 1024
	};
	struct memory memory = { .reader.read = read_memory };
	struct hotspot_process process = { .code_start = BASE,
					   .code_bytes = 1 << 20,
					   .heap_starts = { 0, 1 << 20, 1 << 20 },
					   .segment_maps = { BASE + MAP },
					   .segment_shift = SEGMENT_SHIFT,
					   .block_bytes = 16,
					   .blob_compile_id = 4 };
	struct hotspot_note note = { 0 };

	/* One block begins at segment 2. The distances back start again at 1 after 254. */
	for (int i = 1; i < SEGMENTS; i++)
		memory.bytes[MAP + 2 + i] = (i - 1) % 254 + 1;
	memory.bytes[(2 << SEGMENT_SHIFT) + 16 + 4] = 77;
	for (uint64_t segment = 2; segment < 2 + SEGMENTS; segment++) {
		assert_true(hotspot_note_code(&memory.reader, &process, BASE + (segment << SEGMENT_SHIFT) + 9, &note));
		assert_int_equal(note.start, BASE + (2 << SEGMENT_SHIFT) + 16);
		assert_int_equal(note.stamp, 77);
	}
	memset(memory.bytes + MAP, 0xff, SEGMENTS);
	assert_false(hotspot_note_code(&memory.reader, &process, BASE + (5 << SEGMENT_SHIFT), &note));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packed_numbers_read_back_in_both_codings),
		cmocka_unit_test(class_names_are_as_java_writes_them),
		cmocka_unit_test(a_blob_is_found_from_any_of_its_segments_until_it_is_freed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
