// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One runtime's walker as an object of its own; see abi/walkers.h. The build defines WALKER_HEADER and WALKER. */

#include WALKER_HEADER
#include "abi/walkers.h"

/* The daemon gives each program its type. */
#define WALK_FOR(hook, slot)                                                                                           \
	SEC("perf_event")                                                                                              \
	int walk_##hook(void)                                                                                          \
	{                                                                                                              \
		return runtime_commit(slot, WALKER(slot));                                                             \
	}

WALKER_HOOKS_AND_SWITCH(WALK_FOR)

char LICENSE[] SEC("license") = "Dual MIT/GPL";
