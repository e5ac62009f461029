#include "machine/machine.h"

#include "base/cleanup.h"

/* The host's own comes first. */
static const struct machine *const machines[] = {
#ifdef __x86_64__
	&machine_x86_64,
	&machine_i386,
#endif
	&machine_arm64,
};

const struct machine *machine_find(uint16_t id, bool is_64_bit)
{
	for (size_t i = 0; i < LENGTH(machines); i++)
		if (machines[i]->id == id && (machines[i]->word_bytes == sizeof(uint64_t)) == is_64_bit)
			return machines[i];
	return NULL;
}

const struct machine *machine_of_host(void)
{
	return machines[0];
}

void machine_frame_pointer_rule(const struct machine *machine, struct rule *ret)
{
	int32_t word = machine->word_bytes;

	rule_begin(ret, machine->fp, 2 * word);
	rule_add_saved(ret, machine->fp, RULE_CFA, -2 * word);
	rule_add_saved(ret, RULE_PC, RULE_CFA, -word);
	ret->flags = RULE_FRAME_POINTER | RULE_ONLY_FRAME_POINTER;
}
