#include "helper/names/names.h"
#include "helper/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "allocation.h"
#include "base/clock.h"
#include "helper/dwarf/budget.h"
#include "helper/elf/go.h"
#include "helper/elf/sections.h"
#include "object/advice.h"
#include "object/object.h"
#include "unit.h"

#define PLAIN "build/named/lambdas"
#define PACKED "build/named/lambdas.packed"
#define STRIPPED "build/named/lambdas.stripped"
#define GOPHER "build/named/gopher"

struct file {
	struct names_budget budget;
	Elf *elf;
	struct names *names;
};

static void file_close(struct file *file)
{
	names_free(file->names);
	elf_end(file->elf);
	assert_int_equal(file->budget.used_bytes, 0);
	free(file);
}
DEFINE_CLEANUP(struct file *, file_close)

static struct file *file_open_with(const char *path, size_t budget_bytes, bool lines)
{
	struct file *file = calloc(1, sizeof(*file));
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	assert_true(file && fd >= 0);

	struct names_options options = { .budget = &file->budget, .lines = lines };
	file->budget.max_bytes = budget_bytes;
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	assert_int_equal(names_open(file->elf, &options, &file->names), 0);
	return file;
}

static struct file *file_open(const char *path, size_t budget_bytes)
{
	return file_open_with(path, budget_bytes, true);
}

static int attach(struct file *file, const char *path)
{
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return names_attach(file->names, NAMES_ROLE_DEBUG, fd);
}

/* The number of inlined frames over all of main(), which must keep its own name throughout. */
static size_t count_inlines(struct file *file)
{
	struct names_frames found;
	uint64_t start = 0;
	uint64_t size = 0;
	size_t count = 0;

	assert_int_equal(names_find_symbol(file->names, "main", &start, &size), 0);
	for (uint64_t address = start; address < start + size; address++) {
		assert_int_equal(names_lookup(file->names, address, &found), 0);
		assert_int_not_equal(found.count, 0);
		assert_string_equal(found.frames[found.count - 1].function, "main");
		assert_int_equal(found.function_start, start);
		count += found.count - 1;
	}
	return count;
}

TEST(compressed_dwarf_past_the_budget_costs_only_the_inlines)
{
	CLEANUP(file_close) struct file *roomy = file_open(PACKED, NAMES_DEFAULT_BUDGET_BYTES);
	CLEANUP(file_close) struct file *tight = file_open(PACKED, 16 * KIB);

	assert_int_not_equal(count_inlines(roomy), 0);
	assert_int_equal(names_notes(roomy->names), 0);
	assert_int_equal(count_inlines(tight), 0);
	assert_int_equal(names_notes(tight->names), NAMES_NOTE_DWARF_TOO_LARGE);
	assert_non_null(advice_note_text(NAMES_NOTE_DWARF_TOO_LARGE));
}

TEST(a_small_file_keeps_its_inlines_when_the_time_budget_is_spent)
{
	CLEANUP(file_close) struct file *file = file_open(PACKED, NAMES_DEFAULT_BUDGET_BYTES);

	file->budget.paced = true;
	file->budget.time.paid_until_ns = clock_monotonic_ns() + 3600 * NS_PER_SECOND;
	assert_int_not_equal(count_inlines(file), 0);
	assert_int_equal(names_notes(file->names), 0);
}

TEST(long_work_spends_the_time_budget)
{
	struct names_budget budget = { .paced = true };

	assert_true(budget_has_time(&budget));
	budget_spend_time(&budget, clock_monotonic_ns() - 10 * NS_PER_SECOND);
	assert_false(budget_has_time(&budget));
}

static void attach_system_debug_file(struct file *file)
{
	struct names_candidates candidates;
	char path[2 * NAMES_MAX_TEXT];

	names_candidates(file->names, NAMES_ROLE_DEBUG, "/lib/libc.so.6", &candidates);
	snprintf(path, sizeof(path), NAMES_SYSTEM_DEBUG_DIR "/%s", candidates.paths[0]);
	assert_int_equal(attach(file, path), 0);
}

static const char *libc_path(void)
{
	return access("/lib/x86_64-linux-gnu/libc.so.6", R_OK) ? "/lib/aarch64-linux-gnu/libc.so.6"
							       : "/lib/x86_64-linux-gnu/libc.so.6";
}

TEST(an_exported_function_has_one_name_with_or_without_its_debug_file)
{
	static const char *const known[] = { "read",
					     "open",
					     "malloc",
					     "free",
					     "fopen",
					     "printf",
					     "nanosleep",
					     "raise",
					     "strtol",
					     "fallocate",
					     "pthread_mutex_lock",
					     "pthread_spin_unlock" };
	CLEANUP(file_close) struct file *bare = file_open(libc_path(), 0);
	CLEANUP(file_close) struct file *full = file_open(libc_path(), 0);
	struct names_frames with;
	struct names_frames without;
	struct section text;

	attach_system_debug_file(full);
	for (size_t i = 0; i < LENGTH(known); i++) {
		uint64_t address = 0;
		assert_int_equal(names_find_symbol(bare->names, known[i], &address, NULL), 0);
		assert_int_equal(names_lookup(full->names, address, &with), 0);
		assert_string_equal(with.frames[0].function, known[i]);
	}

	assert_true(sections_find(bare->elf, ".text", &text));
	for (uint64_t offset = 0; offset < text.header.sh_size; offset += 16) {
		assert_int_equal(names_lookup(bare->names, text.header.sh_addr + offset, &without), 0);
		assert_int_equal(names_lookup(full->names, text.header.sh_addr + offset, &with), 0);
		if (without.count)
			assert_string_equal(with.frames[0].function, without.frames[0].function);
	}
}

TEST(emptying_the_cache_keeps_to_the_budget_and_changes_no_answer)
{
	CLEANUP(file_close) struct file *roomy = file_open(libc_path(), GIB);
	CLEANUP(file_close) struct file *tight = file_open(libc_path(), 18 * MIB);
	struct names_frames expected;
	struct names_frames found;
	struct section text;
	uint64_t seed = 1;

	attach_system_debug_file(roomy);
	attach_system_debug_file(tight);
	assert_true(sections_find(roomy->elf, ".text", &text));
	for (int i = 0; i < 1000; i++) {
		uint64_t address = text.header.sh_addr + next_random(&seed) % text.header.sh_size;
		assert_int_equal(names_lookup(roomy->names, address, &expected), 0);
		assert_int_equal(names_lookup(tight->names, address, &found), 0);
		assert_int_equal(found.count, expected.count);
		for (size_t frame = 0; frame < found.count; frame++) {
			assert_string_equal(found.frames[frame].function, expected.frames[frame].function);
			assert_int_equal(found.frames[frame].line, expected.frames[frame].line);
		}
		assert_in_range(tight->budget.used_bytes, 0, 19 * MIB);
	}
	assert_in_range(roomy->budget.used_bytes, 20 * MIB, GIB);
}

/* Returns the number of inlined frames. */
static size_t assert_same_names(struct file *file, struct file *model, uint64_t stride)
{
	struct names_frames expected;
	struct names_frames found;
	struct section text;
	size_t inlined = 0;

	assert_true(sections_find(model->elf, ".text", &text));
	for (uint64_t offset = 0; offset < text.header.sh_size; offset += stride) {
		assert_int_equal(names_lookup(model->names, text.header.sh_addr + offset, &expected), 0);
		assert_int_equal(names_lookup(file->names, text.header.sh_addr + offset, &found), 0);
		assert_int_equal(found.count, expected.count);
		assert_int_equal(found.function_start, expected.function_start);
		for (size_t frame = 0; frame < found.count; frame++) {
			assert_string_equal(found.frames[frame].function, expected.frames[frame].function);
			assert_int_equal(found.frames[frame].line, expected.frames[frame].line);
			inlined += found.frames[frame].inlined;
		}
	}
	return inlined;
}

TEST(a_digest_of_libc_takes_a_third_of_the_memory_and_changes_no_answer)
{
	CLEANUP(file_close) struct file *model = file_open_with(libc_path(), GIB, false);
	CLEANUP(file_close) struct file *file = file_open_with(libc_path(), GIB, false);

	attach_system_debug_file(model);
	attach_system_debug_file(file);
	assert_same_names(file, model, 256 * KIB);
	size_t bytes_before = file->budget.used_bytes;

	assert_false(names_digest(file->names, 0));
	assert_same_names(file, model, 64 * KIB);
	assert_true(names_digest(file->names, UINT64_MAX));
	assert_in_range(assert_same_names(file, model, 7), 10000, SIZE_MAX);
	assert_in_range(file->budget.used_bytes, 1, bytes_before / 3);
	assert_int_equal(names_notes(file->names), 0);
}

TEST(a_digest_keeps_the_names_of_lambdas_and_is_not_made_for_lines)
{
	for (int lines = 0; lines <= 1; lines++) {
		CLEANUP(file_close) struct file *model = file_open_with(PLAIN, GIB, lines);
		CLEANUP(file_close) struct file *file = file_open_with(PACKED, GIB, lines);

		count_inlines(file);
		size_t bytes_before = file->budget.used_bytes;
		while (!names_digest(file->names, 0))
			continue;
		assert_int_equal(file->budget.used_bytes == bytes_before, lines);
		assert_int_not_equal(assert_same_names(file, model, 1), 0);
	}
}

TEST(a_large_file_waits_for_time_and_then_goes_on)
{
	CLEANUP(file_close) struct file *file = file_open(libc_path(), GIB);
	struct names_frames found;
	struct section text;

	attach_system_debug_file(file);
	assert_true(sections_find(file->elf, ".text", &text));
	file->budget.paced = true;
	file->budget.time.paid_until_ns = clock_monotonic_ns() + 3600 * NS_PER_SECOND;

	uint64_t address = text.header.sh_addr;
	while (!names_notes(file->names)) {
		address += 64;
		assert_in_range(address - text.header.sh_addr, 0, text.header.sh_size);
		assert_int_equal(names_lookup(file->names, address, &found), 0);
	}
	assert_int_equal(names_notes(file->names), NAMES_NOTE_DWARF_TOO_SLOW);
	assert_true(found.count == 1 && !found.frames[0].file);

	file->budget.time.paid_until_ns = 0;
	assert_int_equal(names_lookup(file->names, address, &found), 0);
	assert_non_null(found.frames[0].file);
}

TEST(only_a_debug_file_of_the_same_build_is_attached)
{
	CLEANUP(file_close) struct file *file = file_open(STRIPPED, NAMES_DEFAULT_BUDGET_BYTES);
	uint64_t address = 0;

	assert_int_equal(attach(file, "Makefile"), -ENOEXEC);
	assert_int_equal(attach(file, STRIPPED), -ENODATA);
	assert_int_equal(attach(file, "/proc/self/exe"), -ESTALE);
	assert_int_equal(names_find_symbol(file->names, "main", &address, NULL), -ENOENT);
	assert_non_null(strstr(advice_for_unnamed("/opt/app", names_notes(file->names)).text, "another build"));

	assert_int_equal(attach(file, PACKED), 0);
	assert_int_not_equal(count_inlines(file), 0);
	assert_int_equal(names_notes(file->names), 0);
}

TEST(a_variable_is_named_only_within_its_size)
{
	CLEANUP(objects_free) struct objects *objects = NULL;
	CLEANUP(object_free) struct object *object = NULL;
	char name[OBJECT_MAX_VARIABLE_NAME];
	struct object_symbol sink;
	uint64_t offset = 0;

	assert_int_equal(objects_new(&(struct objects_options){ .unhurried = true }, NULL, &objects), 0);
	assert_int_equal(object_open(objects, open(PLAIN, O_RDONLY | O_CLOEXEC), PLAIN, &object), 0);
	assert_int_equal(object_find_symbol(object, "_ZL4sink", &sink), 0);
	assert_int_equal(object_find_variable(object, sink.address + 3, name, &offset), 0);
	assert_string_equal(name, "sink");
	assert_int_equal(offset, 3);
	assert_int_equal(object_find_variable(object, sink.address + sink.size, name, &offset), -ENOENT);
}

/* Without memory for DWARF the symbol still stands, and a note says what is missing. */
static int name_main(void *elf)
{
	struct names_budget budget = { .max_bytes = NAMES_DEFAULT_BUDGET_BYTES };
	CLEANUP(names_free) struct names *names = NULL;
	struct names_frames found;
	uint64_t start = 0;
	uint64_t size = 0;

	int err = names_open(elf, &(struct names_options){ .budget = &budget, .lines = true }, &names)
			  ?: names_find_symbol(names, "main", &start, &size);
	for (uint64_t address = start; !err && address < start + size; address += size / 4) {
		err = names_lookup(names, address, &found);
		assert_true(err || (found.count && !strcmp(found.frames[found.count - 1].function, "main")));
		assert_true(err || found.frames[0].file || names_notes(names) == NAMES_NOTE_DWARF_TOO_LARGE);
	}
	return err;
}

TEST(every_allocation_may_fail)
{
	CLEANUP(file_close) struct file *file = file_open(PACKED, 0);
	assert_int_not_equal(fail_each_allocation(name_main, file->elf), 0);
}

TEST(advice_names_the_package_or_the_flag)
{
	assert_non_null(strstr(advice_for_unnamed("/usr/lib/libc.so.6", NAMES_NOTE_STRIPPED).text, "libc6-dbg"));
	assert_non_null(strstr(advice_for_unnamed("/usr/sbin/nginx", NAMES_NOTE_STRIPPED).text, "-dbgsym"));
	assert_non_null(strstr(advice_for_unnamed("/srv/app", NAMES_NOTE_NO_SYMBOLS).text, "--debug-dir"));
	assert_null(strstr(advice_for_unnamed("/srv/app", NAMES_NOTE_NO_SYMBOLS).text, "install"));
}

TEST(go_marks_its_roots_and_has_no_frame_on_entry)
{
	CLEANUP(file_close) struct file *file = file_open(GOPHER, 0);
	const struct go_table *table = names_go_table(file->names);
	struct section text;
	int seen = 0;

	assert_true(table && sections_find(file->elf, ".text", &text));
	for (uint64_t address = text.header.sh_addr; address < text.header.sh_addr + text.header.sh_size;
	     address += 16) {
		struct go_function function;
		uint32_t frame_bytes = 1;
		if (!go_find_function(table, address, &function) || function.start != address)
			continue;

		bool is_root = !strcmp(function.name, "runtime.goexit");
		bool switches = !strcmp(function.name, "runtime.mcall");
		if (!is_root && !switches && strcmp(function.name, "main.outer") != 0)
			continue;
		assert_true(go_frame_size(table, &function, address, &frame_bytes));
		assert_int_equal(frame_bytes, 0);
		assert_int_equal(function.top_frame, is_root);
		assert_int_equal(function.writes_sp, switches);
		seen++;
	}
	assert_int_equal(seen, 3);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(compressed_dwarf_past_the_budget_costs_only_the_inlines),
		cmocka_unit_test(a_small_file_keeps_its_inlines_when_the_time_budget_is_spent),
		cmocka_unit_test(a_digest_of_libc_takes_a_third_of_the_memory_and_changes_no_answer),
		cmocka_unit_test(a_digest_keeps_the_names_of_lambdas_and_is_not_made_for_lines),
		cmocka_unit_test(a_large_file_waits_for_time_and_then_goes_on),
		cmocka_unit_test(long_work_spends_the_time_budget),
		cmocka_unit_test(an_exported_function_has_one_name_with_or_without_its_debug_file),
		cmocka_unit_test(emptying_the_cache_keeps_to_the_budget_and_changes_no_answer),
		cmocka_unit_test(only_a_debug_file_of_the_same_build_is_attached),
		cmocka_unit_test(a_variable_is_named_only_within_its_size),
		cmocka_unit_test(every_allocation_may_fail),
		cmocka_unit_test(advice_names_the_package_or_the_flag),
		cmocka_unit_test(go_marks_its_roots_and_has_no_frame_on_entry),
	};

	helper_run_if_asked(argc, argv);
	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
