/* JIT code keeps the frame pointer except in its prologues and epilogues, where that is still, or again, the caller's.
 * The next few instructions tell which. */
#pragma once

#include "machine/machine.h"

enum edge {
	EDGE_UNKNOWN,
	EDGE_NONE, /* the frame pointer is the function's own */
	EDGE_FOUND,
};

/* The rule is set only with EDGE_FOUND. */
enum edge edge_find_rule(const struct machine *machine, struct code code, struct rule *ret);
