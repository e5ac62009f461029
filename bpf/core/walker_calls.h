/* Runs the walker of the current process's runtime, if the daemon has loaded it; see abi/walkers.h. */
#pragma once

#include "abi/runtimes.h"
#include "abi/walkers.h"
#include "core/runtimes.h"

#ifdef BUILT_IN_WALKER
#include BUILT_IN_WALKER_HEADER
#endif

#define WALKER_TABLE(hook, slot)                                                                                       \
	struct {                                                                                                       \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY);                                                                 \
		__uint(max_entries, RUNTIME_COUNT);                                                                    \
		__type(key, __u32);                                                                                    \
		__type(value, __u32);                                                                                  \
	} hook##_walkers SEC(".maps");

WALKER_HOOKS_AND_SWITCH(WALKER_TABLE)

#define RETURN_WALKERS(hook, hook_slot)                                                                                \
	if (slot == (hook_slot))                                                                                       \
		return &hook##_walkers;

/* Both arguments must be constants: the kernel refuses a program that so much as mentions another hook's table. */
static __always_inline void *walkers_of(enum scratch_slot slot, bool is_in_switch)
{
	if (is_in_switch)
		return &switch_walkers;
	WALKER_HOOKS(RETURN_WALKERS)
	return NULL;
}

/* A tail call replaces only this function, and so the walker returns to our caller. The kernel allows that while the
 * caller uses at most 224 bytes of stack. `used` keeps the result, which the kernel requires. */
static __noinline __attribute__((used)) int call_walker(void *context, void *walkers, __u32 runtime)
{
	int result = 0;

	bpf_tail_call(context, walkers, runtime);
	barrier_var(result);
	return result;
}

static __always_inline void run_walker(void *context, void *walkers, __u32 runtime, __u32 slot)
{
	if (!settings.walkers || !runtime)
		return;
#ifdef BUILT_IN_WALKER
	if (runtime == BUILT_IN_RUNTIME) {
		runtime_commit(slot, BUILT_IN_WALKER(slot));
		return;
	}
#endif
	(void)slot;
	call_walker(context, walkers, runtime);
}
