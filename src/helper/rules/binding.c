#include "helper/rules/binding.h"

#define MAX_HEAD_INSTRUCTIONS 6

static int32_t pair_bytes(const struct machine *machine)
{
	return 2 * machine->word_bytes;
}

bool binding_mend_row(const struct machine *machine, struct rule *rule)
{
	const struct rule_step *pc = rule->kind == RULE_STEPS ? rule_find_step(rule, RULE_PC) : NULL;

	if (!machine->has_link_register || !pc || !pc->loads || pc->base != RULE_CFA ||
	    pc->operand != machine->word_bytes || rule->op_count || rule->flags)
		return false;
	rule->cfa.operand = (int32_t)((uint32_t)rule->cfa.operand + pair_bytes(machine));
	for (struct rule_step *step = rule->steps; step < rule->steps + rule->step_count; step++)
		if (step->base == RULE_CFA && step->target != machine->sp)
			step->operand = (int32_t)((uint32_t)step->operand - pair_bytes(machine));
	return true;
}

/* The head runs straight from its push to its jump. */
static bool follows_push(const struct image *image, uint64_t address, size_t instruction_bytes)
{
	struct instruction instruction;

	for (size_t count = 0; count < MAX_HEAD_INSTRUCTIONS; count++) {
		address -= instruction_bytes;
		if (image_has_idiom(image, address, IDIOM_PLT_HEAD))
			return true;
		if (!image_decode(image, address, &instruction) || instruction.flow != FLOW_NEXT)
			break;
	}
	return false;
}

/* The resolver's table first mentions the return address after the landing pad with which the function begins. */
static bool is_landing_pad(const struct image *image, const struct cfi *eh_frame, uint64_t address,
			   const struct instruction *instruction)
{
	struct rule row;
	uint64_t end;

	return instruction->flow == FLOW_NEXT && !instruction->effect_count && !instruction->clobbers &&
	       cfi_find(eh_frame, image->machine, address + instruction->size, &row, &end) && row.cfa.operand == 0 &&
	       binding_mend_row(image->machine, &row);
}

bool binding_find_rule(const struct image *image, const struct cfi *eh_frame, uint64_t address, struct rule *ret)
{
	const struct machine *machine = image->machine;
	struct instruction instruction;
	uint64_t end;

	if (!machine->has_link_register || !image_decode(image, address, &instruction))
		return false;

	bool has_table = cfi_find(eh_frame, machine, address, ret, &end);
	bool is_pushed = has_table ? is_landing_pad(image, eh_frame, address, &instruction)
				   : follows_push(image, address, instruction.size);
	if (!is_pushed && (has_table || !image_has_idiom(image, address, IDIOM_PLT_HEAD)))
		return false;
	rule_begin(ret, machine->sp, is_pushed ? pair_bytes(machine) : 0);
	rule_add_value(ret, RULE_PC, machine->return_column, 0);
	return true;
}
