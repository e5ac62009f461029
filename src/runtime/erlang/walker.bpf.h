#pragma once

#include "runtime/erlang/walk.h"
#include "runtime/script/current.bpf.h"

/* Numbers are those of struct pt_regs. */
#ifdef __TARGET_ARCH_arm64
#define ERLANG_FP_REGISTER 29
#define ERLANG_LINK_REGISTER 30
#define ERLANG_STACK_REGISTER 20
#define ERLANG_SCHEDULER_REGISTER 19
#else
#define ERLANG_FP_REGISTER 4
#define ERLANG_LINK_REGISTER REGISTER_IP /* there is none */
#define ERLANG_STACK_REGISTER 4          /* rbp */
#define ERLANG_SCHEDULER_REGISTER 5      /* rbx */
#endif

static __always_inline int erlang_walk(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	const __u64 *registers = scratch->record.registers;
	struct erlang_thread *thread =
		&SCRIPT_OWN(struct erlang_process, *RUNTIME_DATA(scratch, struct script_settings))->thread;
	thread->pc = registers[REGISTER_IP];
	thread->sp = registers[REGISTER_SP];
	thread->fp = registers[ERLANG_FP_REGISTER];
	thread->link = registers[ERLANG_LINK_REGISTER];
	thread->erlang_stack = registers[ERLANG_STACK_REGISTER];
	thread->scheduler_registers = registers[ERLANG_SCHEDULER_REGISTER];

	int bytes = script_walk_current(slot);
	__u8 *output = runtime_output(slot);
	if (!bytes || !output)
		return bytes;

	/* Unwinding ends at compiled code, so the copy need not have the 16 KB of registers above it, nor a heap. */
	const struct erlang_head *head = (void *)(output + sizeof(struct script_stack));
	if (head->stack == thread->sp)
		scratch->copy_end = thread->sp + ERLANG_WORD;
	else if (!(head->flags & ERLANG_IS_DIRTY) && head->registers >= thread->sp &&
		 head->registers < scratch->copy_end)
		scratch->copy_end = head->registers + ERLANG_WORD;
	return bytes;
}
