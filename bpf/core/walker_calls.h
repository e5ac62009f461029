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

/* The sizes and the number keep a mere pause of the CPU from counting. */
#define SLOW_WALK_NS 1000000
#define LARGE_RECORD_BYTES 4096
#define LARGE_STACK_BYTES (8 * STACK_PART_BYTES)
#define SLOW_WALKS_BEFORE_RESTS 4

/* A walk that outlasts a time slice gets its thread preempted, and the resume would walk again, for ever. So between
 * slow walks a thread must run for as long on its own. Its stacks meanwhile are marked. `thread` may be NULL. */
static __always_inline void run_walker_paced(void *context, void *walkers, struct scratch *scratch, __u32 slot,
					     struct thread *thread)
{
	const struct stack_record *record = &scratch->record;

	if (!record->runtime || (thread && bpf_get_current_task_btf()->se.sum_exec_runtime < thread->next_walk_ns))
		return;
	run_walker(context, walkers, record->runtime, slot);
	if (!thread)
		return;

	bool is_large = record->runtime_bytes > LARGE_RECORD_BYTES ||
			scratch->copy_end - record->stack_address > LARGE_STACK_BYTES;
	__u64 spent_ns = is_large ? bpf_ktime_get_ns() - record->time_ns : 0;
	thread->slow_walks = spent_ns > SLOW_WALK_NS ? thread->slow_walks + 1 : 0;
	if (thread->slow_walks >= SLOW_WALKS_BEFORE_RESTS)
		thread->next_walk_ns = bpf_get_current_task_btf()->se.sum_exec_runtime + 2 * spent_ns;
}
