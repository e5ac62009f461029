/* How the programs that take stacks reach the runtimes' walkers.
 *
 * Verifying a walker takes about 10 ms for each program that has it. So each is a BPF object of its own, which is
 * loaded when its runtime is first seen, and is reached by a tail call. Such a call must stay within one type of
 * program and one kernel hook. So each hook has its own table, HOOK_walkers, and a walker has a program for each,
 * walk_HOOK. */
#pragma once

#include "abi/controls.h"
#include "abi/runtimes.h"

/* On arm64 such calls came with Linux 6.0. So that older kernels keep it, one walker is part of the programs there. */
#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define BUILT_IN_RUNTIME RUNTIME_PYTHON
#define BUILT_IN_WALKER python_walk
#define BUILT_IN_WALKER_HEADER "runtime/python/walker.bpf.h"
#else
#define BUILT_IN_RUNTIME RUNTIME_NONE
#endif

/* HOOK(how the names of its programs go on after "on_", its scratch slot) */
/* clang-format off */
#define WALKER_HOOKS(HOOK) \
	HOOK(cpu, SCRATCH_CPU) \
	HOOK(event, SCRATCH_EVENT) \
	HOOK(fault_end, SCRATCH_FAULT) \
	HOOK(allocator, SCRATCH_ALLOC) \
	HOOK(contention_end, SCRATCH_KERNEL_LOCK) \
	HOOK(waking, SCRATCH_WAKER) \
	HOOK(resume, SCRATCH_WAIT)
/* clang-format on */

/* Where there is no resume hook, the switch takes its place. */
#define WALKER_HOOKS_AND_SWITCH(HOOK) WALKER_HOOKS(HOOK) HOOK(switch, SCRATCH_WAIT)
