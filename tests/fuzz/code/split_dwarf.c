/* A damaged .dwp file beside a sound program. */
#include <fcntl.h>
#include <sys/mman.h>

#include "helper/answer.h"
#include "patched.h"

#define LOOKUPS 12

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void name_addresses(struct open_file *file, int package_fd)
{
	struct names_candidates candidates;
	struct names_frames found;
	struct section text;

	assert(sections_find(file->elf, ".text", &text));
	for (uint64_t i = 0; i < LOOKUPS; i++) {
		assert(!names_lookup(file->names, text.header.sh_addr + i * text.header.sh_size / LOOKUPS, &found));
		for (size_t frame = 0; frame < found.count; frame++)
			assert(strlen(found.frames[frame].function) < NAMES_MAX_TEXT);
		names_split_candidates(file->names, "/usr/bin/program", &candidates);
		if (candidates.count)
			names_attach_split(file->names, package_fd);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const paths[][2] = {
		{ "build/named/g++-4/packaged", "build/named/g++-4/packaged.dwp" },
		{ "build/named/clang++-5/packaged", "build/named/clang++-5/packaged.dwp" },
	};
	static const char *const prefixes[] = { ".debug", ".shstr", NULL };
	static struct specimen specimens[LENGTH(paths)];
	struct reader input = reader_of(data, size);

	size_t number = reader_unsigned(&input, 1) % LENGTH(paths);
	if (!specimens[number].bytes)
		specimen_load(&specimens[number], paths[number][1], prefixes);

	CLEANUP(free) char *bytes = specimen_patch(&specimens[number], input);
	CLEANUP(close) int package_fd = memfd_create("package", MFD_CLOEXEC);
	CLEANUP(close) int fd = open(paths[number][0], O_RDONLY | O_CLOEXEC);
	struct names_budget budget = { .max_bytes = NAMES_DEFAULT_BUDGET_BYTES };
	struct open_file *file = NULL;

	assert(write(package_fd, bytes, specimens[number].size) > 0);
	assert(!open_file_new(fd, 0, &(struct names_options){ .budget = &budget }, &file));
	name_addresses(file, package_fd);
	open_file_free(file);
	assert(budget.used_bytes == 0);
	return 0;
}
