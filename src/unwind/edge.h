/* JIT code keeps the frame pointer except in its prologues and epilogues, where that is still, or again, the caller's.
 * The next few instructions tell which. */
#pragma once

#include "machine/machine.h"

enum edge {
	EDGE_UNKNOWN,
	EDGE_DISPATCHES, /* an indirect jump comes, as in a stub that makes no frame */
	EDGE_CALLS,      /* a call comes, so any frame has been made */
	EDGE_RESTORES,   /* the frame pointer is about to be loaded. The rule's CFA is the address that it comes from */
	EDGE_FOUND,      /* a return or a prologue comes. The rule leads to the caller */
};

enum edge edge_find_rule(const struct machine *machine, struct code code, struct rule *ret);
