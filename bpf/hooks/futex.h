/* A wait for a futex is known from the waiter's saved registers, so locks in user space need no hook of their own. */
#pragma once

#include "core/state.h"

#ifdef __TARGET_ARCH_arm64
#define SYSCALL_FUTEX 98
#else
#define SYSCALL_FUTEX 202
#endif

#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2 13

static __always_inline enum lock_type futex_wait_type(__u32 syscall, __u64 operation)
{
	if (syscall != SYSCALL_FUTEX)
		return LOCK_NONE;

	operation &= FUTEX_COMMAND_MASK;
	if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
		return LOCK_FUTEX_PI;
	return operation == FUTEX_WAIT ? LOCK_FUTEX : operation == FUTEX_WAIT_BITSET ? LOCK_FUTEX_BITSET : LOCK_NONE;
}

static __always_inline bool is_in_futex_wait(struct task_struct *task)
{
	const __u64 *registers = (const __u64 *)bpf_task_pt_regs(task);
	__u64 syscall = 0, operation = 0;

	bpf_probe_read_kernel(&syscall, sizeof(syscall), registers + REGISTER_SYSCALL);
	bpf_probe_read_kernel(&operation, sizeof(operation), registers + REGISTER_ARGUMENT_2);
	return futex_wait_type(syscall, operation) != LOCK_NONE;
}

static __always_inline void futex_describe(struct stack_record *record)
{
	if (!settings.locks || record->origin.state != STATE_SLEEPING || !record->registers[REGISTER_IP])
		return;

	record->origin.lock_type =
		futex_wait_type(record->registers[REGISTER_SYSCALL], record->registers[REGISTER_ARGUMENT_2]);
	if (record->origin.lock_type != LOCK_NONE)
		record->origin.lock_address = record->registers[REGISTER_SYSCALL_ARGUMENT_1];
}
