/* A process's own instructions, which the daemon follows for a few steps. */

#include <assert.h>

#include "unwind/edge.h"

#define ADDRESS 0x10000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct machine *const machines[] = { machine_of_host(), &machine_arm64 };
	struct rule rule;

	for (size_t i = 0; i < sizeof(machines) / sizeof(*machines); i++)
		if (edge_find_rule(machines[i], (struct code){ data, 0, size, ADDRESS }, &rule) == EDGE_FOUND)
			assert(rule_is_valid(&rule, rule_size(&rule)));
	return 0;
}
