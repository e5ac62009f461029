/* While a uprobe is being handled a thread runs in a page of the kernel's making, which no unwind rule describes. */
#pragma once

#include "core/task.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct xol_area {
	unsigned long vaddr;
};

struct mm_struct___uprobes {
	struct {
		struct xol_area *xol_area;
	} uprobes_state;
};

struct uprobe_task {
	unsigned long vaddr;
	unsigned long xol_vaddr;
};

#pragma clang attribute pop

/* Puts the registers where they would be without the probe: in the probed instruction. */
static __always_inline void undo_uprobe(struct task_struct *task, __u64 *registers)
{
	struct mm_struct___uprobes *mm = (void *)BPF_CORE_READ(task, mm);
	struct uprobe_task *state = BPF_CORE_READ(task, utask);

	if (!state || registers[REGISTER_IP] - BPF_CORE_READ(mm, uprobes_state.xol_area, vaddr) >= settings.page_bytes)
		return;

	__u64 slot = BPF_CORE_READ(state, xol_vaddr);
	if (slot && registers[REGISTER_IP] >= slot)
		registers[REGISTER_IP] += BPF_CORE_READ(state, vaddr) - slot;
}
