/* A program with split DWARF is named as the same program without. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "helper/answer.h"
#include "helper/elf/sections.h"
#include "unit.h"

static const char *const builds[] = { "g++-4", "g++-5", "clang++-4", "clang++-5" };

struct program {
	char path[NAMES_MAX_TEXT];
	struct names_budget budget;
	struct open_file *file;
	size_t attached_count;
};

static void program_open(struct program *program, const char *build, const char *name, size_t budget_bytes)
{
	*program = (struct program){ .budget.max_bytes = budget_bytes };
	snprintf(program->path, sizeof(program->path), "build/named/%s/%s", build, name);
	CLEANUP(close) int fd = open(program->path, O_RDONLY | O_CLOEXEC);
	struct names_options options = { .budget = &program->budget, .lines = true };

	assert_int_equal(open_file_new(fd, 0, &options, &program->file), 0);
}

static int attach(struct program *program, const char *path)
{
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return names_attach_split(program->file->names, fd);
}

static void look_up(struct program *program, uint64_t address, struct names_frames *ret)
{
	struct names *names = program->file->names;
	struct names_candidates candidates;

	assert_int_equal(names_lookup(names, address, ret), 0);
	while (names_notes(names) & NAMES_NOTE_WANTS_SPLIT_FILE) {
		size_t i = 0;
		names_split_candidates(names, program->path, &candidates);
		while (i < candidates.count && attach(program, candidates.paths[i]))
			i++;
		program->attached_count += i < candidates.count;
	}
	assert_int_equal(names_lookup(names, address, ret), 0);
}

static void compare(const char *build, const char *name, size_t budget_bytes, size_t file_count)
{
	struct program whole, split;
	struct names_frames expected, found;
	struct section text;
	size_t inlined = 0;

	program_open(&whole, build, "whole", GIB);
	program_open(&split, build, name, budget_bytes);
	assert_true(sections_find(whole.file->elf, ".text", &text));
	for (uint64_t address = text.header.sh_addr; address < text.header.sh_addr + text.header.sh_size;
	     address += 3) {
		look_up(&whole, address, &expected);
		look_up(&split, address, &found);
		assert_int_equal(found.count, expected.count);
		for (size_t i = 0; i < found.count; i++) {
			assert_string_equal(found.frames[i].function, expected.frames[i].function);
			assert_string_equal(found.frames[i].file ?: "", expected.frames[i].file ?: "");
			assert_int_equal(found.frames[i].line, expected.frames[i].line);
		}
		inlined += found.count > 1;
	}
	assert_true(inlined > 100);
	assert_int_equal(split.attached_count, file_count);
	assert_int_equal(names_notes(split.file->names), 0);
	open_file_free(whole.file);
	open_file_free(split.file);
	assert_int_equal(split.budget.used_bytes, 0);
}

TEST(dwo_files_give_the_same_inlines_and_lines)
{
	for (size_t i = 0; i < LENGTH(builds); i++)
		compare(builds[i], "split", GIB, 2);
}

TEST(a_package_gives_them_too)
{
	for (size_t i = 0; i < LENGTH(builds); i++)
		compare(builds[i], "packaged", GIB, 1);
}

TEST(emptying_the_cache_changes_no_answer)
{
	compare("g++-5", "split", 32 * KIB, 2);
}

TEST(a_file_of_another_build_is_refused_and_the_lack_is_noted)
{
	struct names_candidates candidates;
	struct names_frames found;
	struct program program;
	uint64_t address = 0;

	program_open(&program, "g++-5", "split", GIB);
	struct names *names = program.file->names;
	assert_int_equal(names_find_symbol(names, "main", &address, NULL), 0);
	assert_int_equal(names_lookup(names, address, &found), 0);
	names_split_candidates(names, program.path, &candidates);
	assert_int_equal(attach(&program, "build/named/g++-5/neighbour.c.split.dwo"), -ESTALE);
	assert_int_equal(attach(&program, "build/named/clang++-5/packaged.dwp"), -ESTALE);

	assert_int_equal(names_lookup(names, address, &found), 0);
	assert_string_equal(found.frames[0].function, "main");
	assert_non_null(found.frames[0].file);
	assert_int_equal(names_notes(names), NAMES_NOTE_NO_SPLIT_FILE);
	open_file_free(program.file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dwo_files_give_the_same_inlines_and_lines),
		cmocka_unit_test(a_package_gives_them_too),
		cmocka_unit_test(emptying_the_cache_changes_no_answer),
		cmocka_unit_test(a_file_of_another_build_is_refused_and_the_lack_is_noted),
	};
	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
