#include "machine/rule.h"

#include <string.h>

#include "base/cleanup.h"

static bool step_is_valid(const struct rule *rule, const struct rule_step *step)
{
	if (step->base == RULE_EXPRESSION)
		return step->operand >= 0 && step->operand <= rule->op_count - step->op_count;
	return step->base < RULE_REGISTERS || step->base == RULE_CFA;
}

bool rule_is_valid(const struct rule *rule, size_t size)
{
	if (size < offsetof(struct rule, ops) || rule->op_count > RULE_MAX_OPS || size != rule_size(rule))
		return false;
	if (rule->kind >= RULE_KIND_COUNT || rule->step_count > LENGTH(rule->steps) || !step_is_valid(rule, &rule->cfa))
		return false;

	for (size_t i = 0; i < rule->step_count; i++)
		if (rule->steps[i].target > RULE_PC || !step_is_valid(rule, &rule->steps[i]))
			return false;
	return true;
}

void rule_reset(struct rule *rule, enum rule_kind kind)
{
	memset(rule, 0, offsetof(struct rule, ops));
	rule->kind = kind;
}

void rule_begin(struct rule *rule, unsigned base, int32_t offset)
{
	rule_reset(rule, RULE_STEPS);
	rule->cfa = (struct rule_step){ .target = RULE_CFA, .base = base, .operand = offset };
}

void rule_add_saved(struct rule *rule, unsigned target, unsigned base, int32_t offset)
{
	rule->steps[rule->step_count++] =
		(struct rule_step){ .target = target, .base = base, .loads = true, .operand = offset };
}

void rule_add_value(struct rule *rule, unsigned target, unsigned base, int32_t offset)
{
	rule->steps[rule->step_count++] = (struct rule_step){ .target = target, .base = base, .operand = offset };
}

const struct rule_step *rule_find_step(const struct rule *rule, unsigned target)
{
	for (size_t i = 0; i < rule->step_count; i++)
		if (rule->steps[i].target == target)
			return &rule->steps[i];
	return NULL;
}
