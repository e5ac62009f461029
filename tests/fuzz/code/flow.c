/* The walk through a damaged file's code, which decides where --alloc puts its probes. */

#include "helper/flow/flow.h"
#include "helper/rules/rule_finder.h"
#include "patched.h"

#define ENTRIES 4

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const struct image *image, const struct flow_facts *facts)
{
	struct instruction instruction;

	assert(facts->exit_count <= FLOW_MAX_EXITS && facts->inner_call_count <= FLOW_MAX_INNER_CALLS);
	for (const struct flow_exit *exit = facts->exits; exit < facts->exits + facts->exit_count; exit++)
		assert(image_decode(image, exit->address, &instruction) &&
		       (instruction.flow == FLOW_RETURN || instruction.flow == FLOW_JUMP));
	for (size_t i = 1; i < facts->inner_call_count; i++)
		assert(facts->inner_calls[i - 1] < facts->inner_calls[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const prefixes[] = { ".eh_frame", ".text", ".plt", NULL };
	static struct specimen specimen;
	struct reader input = reader_of(data, size);
	uint64_t entries[ENTRIES];
	struct flow_facts facts;
	struct image image;

	if (!specimen.bytes)
		specimen_load(&specimen, "build/named/obstacles.untabled", prefixes);
	size_t count = 1 + reader_unsigned(&input, 1) % ENTRIES;
	for (size_t i = 0; i < count; i++)
		entries[i] = specimen.text_start + reader_unsigned(&input, sizeof(uint16_t)) % specimen.text_size;

	CLEANUP(free) char *bytes = specimen_patch(&specimen, input);
	CLEANUP(elf_end) Elf *elf = elf_memory(bytes, specimen.size);
	CLEANUP(names_free) struct names *names = NULL;
	CLEANUP(rule_finder_free) struct rule_finder *finder = NULL;
	if (elf && !image_init(&image, elf) && image.machine &&
	    !names_open(elf, &(struct names_options){ 0 }, &names) && !rule_finder_new(&image, names, &finder) &&
	    !flow_follow(rule_finder_fdes(finder), &(struct flow_question){ entries, count, 0 }, &facts))
		check(&image, &facts);
	return 0;
}
