/* Symbol tables, PLT stubs and DWARF, plain and compressed. */
#include "helper/names/names.h"

#include "patched.h"

#define LOOKUPS 24

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_frames(const struct names_frames *found)
{
	assert(found->count <= NAMES_MAX_FRAMES);
	for (size_t i = 0; i < found->count; i++) {
		const struct names_frame *frame = &found->frames[i];
		assert(strlen(frame->function) < NAMES_MAX_TEXT);
		assert(!frame->file || strlen(frame->file) < NAMES_MAX_TEXT);
		assert(frame->inlined == (i + 1 < found->count));
	}
}

static void name_addresses(Elf *elf, const struct specimen *specimen, uint8_t choice)
{
	struct names_budget budget = { .max_bytes = NAMES_DEFAULT_BUDGET_BYTES };
	struct names_options options = { .budget = &budget, .lines = choice % 3 == 0 };
	struct names_candidates candidates;
	struct names_frames found;
	struct names *names = NULL;
	uint64_t address = 0;

	assert(!names_open(elf, &options, &names));
	for (int role = 0; role < NAMES_ROLE_COUNT; role++)
		names_candidates(names, role, "/usr/bin/program", &candidates);
	for (uint64_t i = 0; i < LOOKUPS; i++)
		if (!names_lookup(names, specimen->text_start + choice + i * specimen->text_size / LOOKUPS, &found))
			check_frames(&found);
	names_find_symbol(names, "main", &address, NULL);
	names_free(names);
	assert(budget.used_bytes == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const paths[] = { "build/named/lambdas", "build/named/lambdas.packed",
					     "build/named/lambdas.stripped" };
	static const char *const prefixes[] = { ".debug", ".sym",         ".dyn",  ".str",          ".shstr", ".rela",
						".plt",   ".gnu.version", ".note", ".eh_frame_hdr", NULL };
	static struct specimen specimens[LENGTH(paths)];
	struct reader input = reader_of(data, size);

	size_t number = reader_unsigned(&input, 1) % LENGTH(paths);
	uint8_t choice = reader_unsigned(&input, 1);
	if (!specimens[number].bytes)
		specimen_load(&specimens[number], paths[number], prefixes);

	CLEANUP(free) char *bytes = specimen_patch(&specimens[number], input);
	CLEANUP(elf_end) Elf *elf = elf_memory(bytes, specimens[number].size);
	if (elf)
		name_addresses(elf, &specimens[number], choice);
	return 0;
}
