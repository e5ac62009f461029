/* Gathers the evidence of why a thread waited. It runs only for a wait that is charged, and while the thread is still
 * inside the call that waited: as it resumes, or as it is listed at the end of a window. */
#pragma once

#include "hooks/futex.h"
#include "waits/children.h"
#include "waits/polls.h"
#include "waits/throttling.h"

#define P_PID 1

/* An enum wait_call for each system call's number. The daemon fills it in from its own architecture's numbers. */
const volatile __u8 wait_calls[MAX_SYSTEM_CALLS];

static __always_inline bool is_32_bit(const __u64 *registers)
{
#ifdef __TARGET_ARCH_arm64
	const __u64 aarch32_mode = 0x10;
	return registers[REGISTER_MODE] & aarch32_mode;
#else
	const __u16 user32_code_segment = 0x23;
	return (__u16)registers[REGISTER_MODE] == user32_code_segment;
#endif
}

static __always_inline enum wait_call call_of(const __u64 *registers)
{
	__u64 number = (__u32)registers[REGISTER_SYSCALL];

	/* The registers of the kernel's own threads are zeroes, and 0 is a call's number. */
	if (!registers[REGISTER_IP] || (__s32)number < 0)
		return WAIT_CALL_NONE;
	/* A 32-bit program's calls have other numbers. */
	if (is_32_bit(registers))
		return WAIT_CALL_OTHER;
	barrier_var(number);
	return number < MAX_SYSTEM_CALLS ? wait_calls[number] : WAIT_CALL_OTHER;
}

static __always_inline void describe_path_argument(struct scratch *scratch, __u64 address)
{
	struct details_head *head = &scratch->details.head;

	head->object = WAIT_OBJECT_NAME;
	if (!scratch->search.may_read_user) {
		head->number = address;
		return;
	}

	long bytes = bpf_probe_read_user_str(scratch->details.text, MAX_OBJECT_BYTES, (void *)address);
	head->object_bytes = bytes > 0 ? bytes : 0;
	if (bytes == MAX_OBJECT_BYTES)
		head->flags |= DETAIL_OBJECT_CUT;
}

__noinline __u64 faulted_file(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch || !scratch->record.registers[REGISTER_IP])
		return 0;

	__u64 fault = search_kernel_stack(&scratch->search, VARIABLE_PAGE_FAULT);
	if (!fault)
		return 0;
	scratch->details.head.object = WAIT_OBJECT_ANONYMOUS_MEMORY;
	return (__u64)READ_AT(struct vm_fault, fault, vma, vm_file);
}

/* Returns the file that the call waited for, if its object is one. */
static __always_inline __u64 describe_call(struct scratch *scratch, __u32 slot)
{
	struct details_head *head = &scratch->details.head;
	const __u64 *registers = scratch->record.registers;
	__u64 first = registers[REGISTER_SYSCALL_ARGUMENT_1], second = registers[REGISTER_ARGUMENT_2];
	enum wait_call call = call_of(registers);

	/* With no descriptors, these two are ways to sleep. */
	if ((call == WAIT_CALL_POLL && !(__u32)second) || (call == WAIT_CALL_SELECT && !(__u32)first))
		call = WAIT_CALL_SLEEP;
	head->call = call;

	if (call >= WAIT_CALL_DESCRIPTOR && call <= WAIT_CALL_EPOLL) {
		bool is_reading_in = call == WAIT_CALL_SENDFILE && (head->flags & DETAIL_IO_WAIT);
		__u64 file = file_of_descriptor(scratch->search.task, is_reading_in ? second : first);
		return call == WAIT_CALL_EPOLL ? epolled_file(file) : file;
	}
	if (call == WAIT_CALL_POLL || call == WAIT_CALL_SELECT)
		return polled_file(slot);
	if (call == WAIT_CALL_NONE)
		return faulted_file(slot);

	if (call == WAIT_CALL_PATH || call == WAIT_CALL_PATH_AT) {
		describe_path_argument(scratch, call == WAIT_CALL_PATH ? first : second);
	} else if (call == WAIT_CALL_WAIT4 || call == WAIT_CALL_WAITID) {
		describe_child(scratch, call == WAIT_CALL_WAIT4 ? first : (__u32)first == P_PID ? second : 0);
	} else if (call == WAIT_CALL_FUTEX) {
		head->object = WAIT_OBJECT_FUTEX;
		head->futex_type = futex_wait_type(SYSCALL_FUTEX, second);
		head->number = first;
	}
	return 0;
}

__noinline int describe_blocked_time(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	struct task_struct___wait *task = (void *)scratch->search.task;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		scratch->details.head.flags |= DETAIL_IO_WAIT;
	if (bpf_core_field_exists(task->in_memstall) && BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall))
		scratch->details.head.flags |= DETAIL_MEMORY_STALL;
	return describe_file(slot, describe_call(scratch, slot));
}

/* For a record whose state and times are filled in. User memory can be read only for the current task. */
static __always_inline void gather_evidence(struct scratch *scratch, enum scratch_slot slot, struct task_struct *task,
					    struct thread *thread, bool is_current)
{
	enum thread_state state = scratch->record.origin.state;

	scratch->has_details = true;
	scratch->search.task = (__u64)task;
	scratch->search.stack_top = (__u64)bpf_task_pt_regs(task);
	scratch->search.may_read_user = is_current;
	if (was_throttled(slot, thread->throttled_ns))
		scratch->details.head.flags |= DETAIL_THROTTLED;
	if (slot != SCRATCH_LIST)
		thread->throttled_ns = scratch->search.throttled_ns;
	if (state == STATE_SLEEPING || state == STATE_UNINTERRUPTIBLE)
		describe_blocked_time(slot);
}
