/* While a uprobe is being handled a thread runs in a page of the kernel's making, which no unwind rule describes. */
#pragma once

#include "state.h"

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
	struct return_instance *instance = BPF_CORE_READ(state, return_instances);
	if (slot && registers[REGISTER_IP] >= slot) {
		registers[REGISTER_IP] += BPF_CORE_READ(stepping, vaddr) - slot;
	} else if (instance && registers[REGISTER_SP] <= BPF_CORE_READ(instance, stack) + RETURN_ADDRESS_BYTES) {
		registers[REGISTER_IP] = BPF_CORE_READ(instance, orig_ret_vaddr);
		registers[REGISTER_SP] = BPF_CORE_READ(instance, stack) + RETURN_ADDRESS_BYTES;
	}
}
