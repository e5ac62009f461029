#include "helper/elf/go.h"
#include "patched.h"

#define LOOKUPS 64
#define MAX_FRAMES 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up(const struct go_table *table, uint64_t address)
{
	struct go_frame frames[MAX_FRAMES];
	struct go_function function;
	uint32_t frame_bytes = 0;

	if (!go_find_function(table, address, &function))
		return;

	size_t count = go_frames(table, &function, address, frames, MAX_FRAMES);
	assert(go_frame_size(table, &function, address, &frame_bytes));
	assert(count >= 1 && count <= MAX_FRAMES && frames[count - 1].function == function.name);
	for (size_t i = 0; i < count; i++)
		assert(strlen(frames[i].function) && (!frames[i].file || strlen(frames[i].file)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const prefixes[] = { ".gopclntab", ".go.module", ".noptrdata", ".rodata", NULL };
	static struct specimen specimen;

	if (!specimen.bytes)
		specimen_load(&specimen, "build/named/gopher", prefixes);

	CLEANUP(free) char *bytes = specimen_patch(&specimen, reader_of(data, size));
	CLEANUP(elf_end) Elf *elf = elf_memory(bytes, specimen.size);
	CLEANUP(go_table_free) struct go_table *table = NULL;
	if (!elf || go_table_open(elf, &table))
		return 0;

	/* Densest at the first functions, whose records the changes hit most often. */
	for (uint64_t i = 0; i < LOOKUPS; i++)
		look_up(table, specimen.text_start + specimen.text_size * i * i * i / LOOKUPS / LOOKUPS / LOOKUPS);
	return 0;
}
