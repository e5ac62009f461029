/* Rules from a damaged file: our use of libelf and libdw, and the tracing of instructions. */

#include "helper/rules/rule_finder.h"
#include "helper/rules/start.h"
#include "patched.h"

#define LOOKUPS 24

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up(struct rule_finder *finder, uint64_t address, bool is_return)
{
	struct rule rule;
	uint64_t end;

	if (rule_finder_row(finder, address, &rule, &end))
		assert(rule_is_valid(&rule, rule_size(&rule)) && end > address);
	rule_finder_rule(finder, address, is_return, &rule);
	assert(rule_is_valid(&rule, rule_size(&rule)));
	start_is_glibc(rule_finder_fdes(finder), address);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const prefixes[] = { ".eh_frame", ".debug_frame", ".text", ".plt", ".dynamic", NULL };
	static const char *const paths[] = { "build/named/lambdas", "build/named/obstacles.untabled" };
	static struct specimen specimens[LENGTH(paths)];
	struct reader input = reader_of(data, size);
	struct image image;

	size_t choice = reader_unsigned(&input, 1);
	struct specimen *specimen = &specimens[choice % LENGTH(paths)];
	if (!specimen->bytes)
		specimen_load(specimen, paths[choice % LENGTH(paths)], prefixes);

	CLEANUP(free) char *bytes = specimen_patch(specimen, input);
	CLEANUP(elf_end) Elf *elf = elf_memory(bytes, specimen->size);
	CLEANUP(names_free) struct names *names = NULL;
	CLEANUP(rule_finder_free) struct rule_finder *finder = NULL;
	if (!elf || image_init(&image, elf) || !image.machine ||
	    names_open(elf, &(struct names_options){ 0 }, &names) || rule_finder_new(&image, names, &finder))
		return 0;

	for (uint64_t i = 0; i < LOOKUPS; i++)
		look_up(finder, specimen->text_start + specimen->text_size * i / LOOKUPS + choice, i & 1);
	return 0;
}
