/* On arm64 the finder corrects the tables by the instructions. GCC's tables need no correction, so the two must agree
 * at every instruction of a library that it built. */

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "helper/answer.h"
#include "unit.h"

#define LIBRARIES "/usr/aarch64-linux-gnu/lib/"

static const struct machine *const machine = &machine_arm64;

static bool is_in_frame(const struct rule_step *step)
{
	return step && step->loads && step->base == RULE_CFA;
}

/* GCC notes a register's save, and its reload, some instructions after the fact. Until then both places hold it. */
static bool agree_on_register(const struct rule *table, const struct rule *found, unsigned target, bool is_reloaded)
{
	const struct rule_step *listed = rule_find_step(table, target), *traced = rule_find_step(found, target);

	if (!is_in_frame(listed))
		return true;
	if (traced && traced->loads)
		return !is_in_frame(traced) || traced->operand == listed->operand;
	return is_reloaded;
}

static bool agree(const struct rule *table, const struct rule *found, uint32_t reloaded)
{
	/* The tables of longjmp() and setcontext() tell where they go, not who called them. */
	if (table->cfa.base == machine->first_argument)
		return true;
	if (found->kind != table->kind ||
	    (found->cfa.base == table->cfa.base && found->cfa.operand != table->cfa.operand))
		return false;
	for (unsigned number = 0; number < machine->register_count; number++)
		if (machine->preserved & REGISTER_BIT(number) &&
		    !agree_on_register(table, found, number, reloaded & REGISTER_BIT(number)))
			return false;
	return agree_on_register(table, found, RULE_PC, reloaded & REGISTER_BIT(machine->return_column));
}

static uint32_t loaded_by(const struct instruction *instruction)
{
	uint32_t registers = 0;

	for (size_t i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind == EFFECT_LOAD && instruction->effects[i].base == machine->sp)
			registers |= REGISTER_BIT(instruction->effects[i].value);
	return registers;
}

/* stp x8, x9, [sp, #-208]! */
static bool is_resolver(const struct image *image, struct fde_range function)
{
	struct code code = image_code(image, function.start + sizeof(uint32_t));
	return code.after >= sizeof(uint32_t) && memcmp(code.bytes, "\xe8\x27\xb3\xa9", sizeof(uint32_t)) == 0;
}

static size_t count_differences(struct open_file *file, struct fde_range function)
{
	struct instruction instruction;
	struct rule table, found;
	uint32_t reloaded = 0;
	size_t count = 0;
	uint64_t end;

	for (uint64_t address = function.start; address < function.end; address += instruction.size) {
		if (!image_decode(&file->image, address, &instruction))
			break;
		rule_finder_rule(file->finder, address, false, &found);
		/* The PLT has pushed two words by then, which the table does not say. */
		if (address == function.start && is_resolver(&file->image, function))
			assert_int_equal(found.cfa.operand, 16);
		else if (address != file->image.entry && rule_finder_row(file->finder, address, &table, &end) &&
			 !agree(&table, &found, reloaded) && !count++)
			print_message("the rules differ at %#" PRIx64 "\n", address);

		bool falls_through = instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH;
		reloaded = falls_through ? reloaded | loaded_by(&instruction) : 0;
	}
	return count;
}

static void compare_with_table(const char *path, enum rule_kind at_entry)
{
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	CLEANUP(open_file_free) struct open_file *file = NULL;
	size_t functions = 0, differences = 0;

	assert_int_equal(open_file_new(fd, 0, &(struct names_options){ 0 }, &file), 0);
	assert_int_equal(rule_finder_new(&file->image, file->names, &file->finder), 0);
	for (struct fde_range function = { 0 }; fde_index_from(rule_finder_fdes(file->finder), function.end, &function);
	     functions++)
		differences += count_differences(file, function);

	assert_true(functions > 200);
	assert_int_equal(differences, 0);

	/* A thread that has not yet run the loader's first instruction has no caller. */
	struct rule rule;
	rule_finder_rule(file->finder, file->image.entry, false, &rule);
	assert_int_equal(rule.kind, at_entry);
}

TEST(corrections_agree_with_the_tables_of_glibc)
{
	compare_with_table(LIBRARIES "libc.so.6", RULE_STEPS);
	compare_with_table(LIBRARIES "ld-linux-aarch64.so.1", RULE_ROOT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(corrections_agree_with_the_tables_of_glibc),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
