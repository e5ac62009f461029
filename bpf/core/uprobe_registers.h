/* While a uprobe is being handled a thread runs in a page of the kernel's making, which no unwind rule describes. */
#pragma once

#include "core/task.h"

#define TRAMPOLINE_STACK_BYTES 24

#ifdef __TARGET_ARCH_arm64
#define RETURN_ADDRESS_BYTES 0
#else
#define RETURN_ADDRESS_BYTES 8
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct xol_area {
	unsigned long vaddr;
};

struct mm_struct___uprobes {
	struct {
		struct xol_area *xol_area;
	} uprobes_state;
};

struct uprobe_task___stepping {
	unsigned long vaddr;
	unsigned long xol_vaddr;
};

#pragma clang attribute pop

/* Puts the registers where they would be without the probe: in the probed instruction, or just after the return. */
static __always_inline void undo_uprobe(struct task_struct *task, __u64 *registers)
{
	struct mm_struct___uprobes *mm = (void *)BPF_CORE_READ(task, mm);
	struct uprobe_task *state = BPF_CORE_READ(task, utask);
	struct uprobe_task___stepping *stepping = (void *)state;

	if (!state || registers[REGISTER_IP] - BPF_CORE_READ(mm, uprobes_state.xol_area, vaddr) >= settings.page_bytes)
		return;

	__u64 slot = BPF_CORE_READ(stepping, xol_vaddr);
	if (slot && registers[REGISTER_IP] >= slot) {
		registers[REGISTER_IP] += BPF_CORE_READ(stepping, vaddr) - slot;
		return;
	}

	/* The kernel forgets a return before the thread has left the trampoline, but by then our probe has seen it. */
	struct return_instance *instance = BPF_CORE_READ(state, return_instances);
	struct thread *thread = thread_find(task);
	__u64 sp = BPF_CORE_READ(instance, stack) + RETURN_ADDRESS_BYTES, ip = BPF_CORE_READ(instance, orig_ret_vaddr);
	if (thread && sp - registers[REGISTER_SP] > TRAMPOLINE_STACK_BYTES) {
		sp = thread->returned_sp;
		ip = thread->returned_ip;
	}
	if (sp - registers[REGISTER_SP] <= TRAMPOLINE_STACK_BYTES) {
		registers[REGISTER_IP] = ip;
		registers[REGISTER_SP] = sp;
	}
}
