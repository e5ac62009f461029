/* From a scheduler's registers to the top of its process's stack, and to the code that the process has come to.
 *
 * Compiled code keeps the Erlang stack's pointer in a register: rsp, or x20. To call C on x86-64 it switches to the
 * thread's own stack. It stores the pointer in the process only if the callee needs that; else the pointer waits in
 * rbp or x20, or wherever C code has saved that register. The instructions after the call tell which. */
#pragma once

#include "runtime/erlang/scan.h"

#define ERLANG_MAX_C_STACK_BYTES (8 << 20)
#define ERLANG_MAX_MOVED_BYTES (256 << 10)
#define ERLANG_SAVED_CHUNKS 8
#define ERLANG_MAX_C_FRAMES 64
#define ERLANG_X86_LOOK_BYTES 128
#define ERLANG_ARM_LOOK_INSTRUCTIONS 8
#define ERLANG_ARM_ADDRESS_MASK ((1ull << 48) - 1)

/* Instructions, as little-endian numbers. */
#define ERLANG_X86_SHORT_MASK 0xffffff
#define ERLANG_X86_TAKE_PROCESS 0xc58949                              /* mov r13, rax */
#define ERLANG_X86_TAKE_SAVED 0xec8948                                /* mov rsp, rbp */
#define ERLANG_X86_LOAD_STACK (0x658b49 | ERLANG_PROCESS_STACK << 24) /* mov rsp, [r13 + stack] */
#define ERLANG_ARM_TAKE_PROCESS 0xaa0003f5                            /* mov x21, x0 */
#define ERLANG_ARM_LOAD_STACK 0xf9402eb4                              /* ldr x20, [x21, stack] */
#define ERLANG_ARM_LOAD_BOTH 0xa94552b7                               /* ldp x23, x20, [x21, heap top] */

/* Where compiled code will find its stack when the call returns. */
enum erlang_return {
	ERLANG_RETURN_UNKNOWN,
	ERLANG_RETURN_TO_SAVED,
	ERLANG_RETURN_TO_STORED,
	ERLANG_RETURN_TO_NEW_PROCESS,
};

SCRIPT_PART int erlang_read_x86_return(struct script_walk *walk, __u64 address)
{
	ERLANG_STATE(walk, ERLANG_RETURN_UNKNOWN);
	if (script_read(walk, scan->words, ERLANG_X86_LOOK_BYTES + sizeof(__u32), address))
		return ERLANG_RETURN_UNKNOWN;

	for (int at = 0; at < ERLANG_X86_LOOK_BYTES; at++) {
		typedef __u32 __attribute__((aligned(1), may_alias)) unaligned;
		__u32 code = *(const unaligned *)((const __u8 *)scan->words + at);
		if (code == ERLANG_X86_LOAD_STACK)
			return ERLANG_RETURN_TO_STORED;
		if ((code & ERLANG_X86_SHORT_MASK) == ERLANG_X86_TAKE_SAVED)
			return ERLANG_RETURN_TO_SAVED;
		if ((code & ERLANG_X86_SHORT_MASK) == ERLANG_X86_TAKE_PROCESS)
			return ERLANG_RETURN_TO_NEW_PROCESS;
	}
	return ERLANG_RETURN_UNKNOWN;
}

SCRIPT_PART int erlang_read_arm_return(struct script_walk *walk, __u64 address)
{
	for (__u64 i = 0; i < ERLANG_ARM_LOOK_INSTRUCTIONS; i++) {
		__u32 code = script_half_word(walk, address + i * sizeof(code));
		if (code == ERLANG_ARM_TAKE_PROCESS && !i)
			return ERLANG_RETURN_TO_NEW_PROCESS;
		if (code == ERLANG_ARM_LOAD_STACK || code == ERLANG_ARM_LOAD_BOTH)
			return ERLANG_RETURN_TO_STORED;
	}
	return ERLANG_RETURN_TO_SAVED;
}

SCRIPT_INLINE bool erlang_is_registers(const struct erlang_head *head, __u64 word)
{
	return word - head->registers <= ERLANG_REGISTERS_HEAD_BYTES;
}

/* Looks below `top` for the saved stack pointer. A C function saves it just above the pointer to the scheduler's
 * registers. Returns it, or 0. */
SCRIPT_PART __u64 erlang_search_saved(struct script_walk *walk, __u64 top)
{
	ERLANG_STATE(walk, 0);
	if (!ERLANG_READ(walk, scan->words, top - ERLANG_CHUNK_BYTES))
		return 0;

	for (__u64 depth = 2; depth <= ERLANG_CHUNK_WORDS; depth++) {
		__u64 index = ERLANG_CHUNK_WORDS - depth;
		SCRIPT_PIN(index);
		const __u64 *pair = &scan->words[index];
		if (erlang_is_registers(head, pair[0]) && erlang_is_on_stack(head, pair[1]))
			return top - (depth - 1) * ERLANG_WORD >= process->thread.sp ? pair[1] : 0;
	}
	return 0;
}

/* 0 if it is not found. */
SCRIPT_PART __u64 erlang_find_saved(struct script_walk *walk)
{
	ERLANG_STATE(walk, 0);
	const struct erlang_thread *thread = &process->thread;
	__u64 live = erlang_is_on_stack(head, thread->erlang_stack) ? thread->erlang_stack : 0;

	head->flags |= ERLANG_STACK_IS_UNSURE;
	if (live && erlang_is_registers(head, thread->scheduler_registers))
		return live;

	for (__u64 chunk = 0, top = head->registers; chunk < ERLANG_SAVED_CHUNKS && top > thread->sp; chunk++) {
		__u64 saved = erlang_search_saved(walk, top);
		if (saved)
			return saved;
		top -= ERLANG_CHUNK_BYTES - ERLANG_WORD;
	}

	/* A function with a frame pointer saves rbp first, and so apart from rbx. */
	__u64 first_slot = head->registers - 2 * ERLANG_WORD, first = script_word(walk, first_slot);
	return !process->layout.is_arm64 && first_slot >= thread->sp && erlang_is_on_stack(head, first) ? first : live;
}

/* These two set scan->leaves, and return an enum erlang_return. The thread is on its own stack. */
SCRIPT_PART int erlang_follow_x86(struct script_walk *walk)
{
	ERLANG_STATE(walk, ERLANG_RETURN_UNKNOWN);
	bool has_called = process->thread.sp < head->registers;
	__u64 address = has_called ? script_word(walk, head->registers - ERLANG_WORD) : process->thread.pc;

	scan->leaves[0] = address - has_called;
	return erlang_read_x86_return(walk, address);
}

/* Every function links its frame here. The last links are those of compiled code and of the stubs that it calls. */
SCRIPT_PART int erlang_follow_arm(struct script_walk *walk)
{
	ERLANG_STATE(walk, ERLANG_RETURN_UNKNOWN);
	__u64 fp = process->thread.fp;

	scan->leaves[0] = process->thread.pc;
	scan->leaves[1] = scan->leaves[2] = scan->leaves[3] = (process->thread.link & ERLANG_ARM_ADDRESS_MASK) - 1;
	for (int i = 0; i < ERLANG_MAX_C_FRAMES && fp < head->registers && ERLANG_READ(walk, scan->pair, fp); i++) {
		scan->leaves[1] = scan->leaves[2];
		scan->leaves[2] = scan->leaves[3];
		scan->leaves[3] = (scan->pair.end & ERLANG_ARM_ADDRESS_MASK) - 1;
		fp = scan->pair.start;
	}
	if (fp != head->registers)
		return ERLANG_RETURN_UNKNOWN;

	/* If nothing was called, the link is left from an earlier call. If a stub made the call, this is the wrong code
	 * to ask, but x20 is right at every call, and so unwinding can check any answer. */
	head->flags |= ERLANG_STACK_IS_UNSURE;
	int result = erlang_read_arm_return(walk, scan->leaves[3] + 1);
	bool is_live = erlang_is_on_stack(head, process->thread.erlang_stack) && process->thread.sp == head->registers;
	return is_live ? ERLANG_RETURN_TO_SAVED : result;
}

/* Sets the head's stack, or its flag that there is none. Returns whether it could. */
SCRIPT_PART int erlang_find_stack(struct script_walk *walk, __u64 stored)
{
	ERLANG_STATE(walk, false);
	const struct erlang_thread *thread = &process->thread;
	int next = ERLANG_RETURN_UNKNOWN;

	if (head->flags & ERLANG_IS_DIRTY) {
		next = ERLANG_RETURN_TO_STORED;
	} else if (erlang_is_on_stack(head, thread->sp)) {
		scan->leaves[0] = thread->pc;
		head->stack = thread->sp;
	} else if (head->registers - thread->sp <= ERLANG_MAX_C_STACK_BYTES) {
		next = process->layout.is_arm64 ? erlang_follow_arm(walk) : erlang_follow_x86(walk);
	}

	if (next == ERLANG_RETURN_TO_NEW_PROCESS) {
		head->flags |= ERLANG_IS_SCHEDULING;
		return true;
	}
	if (next == ERLANG_RETURN_TO_STORED)
		head->stack = stored;
	if (next == ERLANG_RETURN_TO_SAVED)
		head->stack = erlang_find_saved(walk) ?: process->layout.is_arm64 ? stored : 0;

	/* The collector moves the stack, frees the old heap, and only then says where the new one ends. */
	if (head->stack == stored && !erlang_is_on_stack(head, stored)) {
		scan->seeks_end = true;
		head->heap_top = stored;
		head->heap_end = stored + ERLANG_MAX_MOVED_BYTES;
	}
	return head->stack && erlang_is_on_stack(head, head->stack);
}
