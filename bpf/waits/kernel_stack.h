/* Two things that tell what a thread waits for are local variables in the kernel, with no pointer to them from the
 * task: the table of the files that poll() and select() watch, and the description of a page fault. Hooks could note
 * them, but would cost something at every call. So they are searched for on the thread's kernel stack, and each
 * candidate is checked against other memory. */
#pragma once

#include "core/scratch.h"
#include "waits/types.h"

/* The stack is searched down from the saved registers, in blocks, since the verifier checks a global function once. */
#define SEARCH_BLOCK_WORDS 16
#define SEARCH_BLOCK_BYTES (SEARCH_BLOCK_WORDS * sizeof(__u64))
/* Room for the kernel's frames, and for the random gap of up to 1 KiB that it leaves at each system call. */
#define SEARCH_BLOCKS 24

enum stack_variable {
	VARIABLE_POLL_TABLE,
	VARIABLE_PAGE_FAULT,
};

static __always_inline __u64 poll_entry_address(__u64 table, __u64 index)
{
	return FIELD_ADDRESS(struct poll_wqueues, table, inline_entries) +
	       index * bpf_core_type_size(struct poll_table_entry);
}

/* What an earlier call left on the stack is no longer in a file's wait queue. */
__noinline int is_poll_table(__u64 table)
{
	__u64 link = FIELD_ADDRESS(struct poll_table_entry, poll_entry_address(table, 0), wait.entry);

	return (__u64)READ_AT(struct list_head, link, next, prev) == link;
}

/* Its address must lie in a mapping of this process, at the offset that it gives. */
__noinline int is_page_fault(__u64 fault, __u64 task)
{
	__u64 mapping = (__u64)READ_AT(struct vm_fault, fault, vma), address = READ_AT(struct vm_fault, fault, address);
	if ((__s64)mapping >= 0 ||
	    READ_AT(struct vm_area_struct, mapping, vm_mm) != READ_AT(struct task_struct___wait, task, mm))
		return false;

	__u64 start = READ_AT(struct vm_area_struct, mapping, vm_start);
	return address >= start && address < READ_AT(struct vm_area_struct, mapping, vm_end) &&
	       READ_AT(struct vm_fault, fault, pgoff) ==
		       READ_AT(struct vm_area_struct, mapping, vm_pgoff) + (address - start) / settings.page_bytes;
}

/* Returns the variable's address, or 0. */
__noinline __u64 search_stack_block(__u64 block, __u32 variable, __u64 task)
{
	__u64 words[SEARCH_BLOCK_WORDS];
	/* A poll table's first entry points back at the table. A fault holds the address of a page in user memory. */
	__u64 back_pointer = FIELD_ADDRESS(struct poll_table_entry, poll_entry_address(0, 0), wait.private);

	if (bpf_probe_read_kernel(words, sizeof(words), (void *)block))
		return 0;
	for (int i = SEARCH_BLOCK_WORDS - 1; i >= 0; i--) {
		__u64 word = words[i], at = block + i * sizeof(__u64);
		if (variable == VARIABLE_POLL_TABLE) {
			if (word == at - back_pointer && is_poll_table(word))
				return word;
		} else if ((__s64)word > 0 && word % PAGE_BYTES == 0) {
			at -= FIELD_OFFSET(struct vm_fault, address);
			if (is_page_fault(at, task))
				return at;
		}
	}
	return 0;
}

static __always_inline __u64 search_kernel_stack(const struct wait_search *search, enum stack_variable variable)
{
	for (__u64 block = 1; block <= SEARCH_BLOCKS; block++) {
		__u64 found =
			search_stack_block(search->stack_top - block * SEARCH_BLOCK_BYTES, variable, search->task);
		if (found)
			return found;
	}
	return 0;
}
