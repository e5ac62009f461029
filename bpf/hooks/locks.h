/* Waits for the kernel's own locks. */
#pragma once

#include "core/capture.h"
#include "core/sampler.h"

#define CONTENTION_SPIN 0x1
#define CONTENTION_READ_OR_WRITE 0x6
#define CONTENTION_RT 0x8
#define CONTENTION_MUTEX 0x20

static __always_inline enum lock_type kernel_lock_type(struct task_struct *task, __u64 lock, __u32 flags)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (mm && lock == (__u64)&mm->mmap_lock)
		return LOCK_MMAP;
	if (flags & CONTENTION_MUTEX)
		return LOCK_MUTEX;
	if (flags & CONTENTION_SPIN)
		return LOCK_SPIN;
	if (flags & CONTENTION_RT)
		return LOCK_RT_MUTEX;
	return flags & CONTENTION_READ_OR_WRITE ? LOCK_RWSEM : LOCK_SEMAPHORE;
}

/* Only the outermost wait counts: a mutex spins and then sleeps, and takes a spinlock on the way. */
SEC("tp_btf/contention_begin")
int on_contention_begin(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = target_find(task);

	if (!thread || thread->lock_address)
		return 0;
	thread->lock_address = context[0];
	thread->lock_type = kernel_lock_type(task, context[0], context[1]);
	thread->lock_since_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/contention_end")
int on_contention_end(__u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_find(task);
	struct processor *processor = this_processor();
	__u64 lock = context[0];

	if (!thread || !processor || thread->lock_address != lock)
		return 0;
	thread->lock_address = 0;

	/* The lock just taken may be the ring's, which sending would take again. */
	if (processor->senders)
		return 0;

	/* A listing has charged the time before its cut. */
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 since_ns = thread->listed_cut_ns > thread->lock_since_ns ? thread->listed_cut_ns : thread->lock_since_ns;
	__u64 step_ns = READ_ONCE(controls.step[SOURCE_KERNEL_LOCK]);
	__u64 charge_ns = sampler_charge(&thread->lock_waits, now_ns - since_ns, step_ns),
	      weight = charge_ns / NS_PER_US;
	if (!weight)
		return 0;

	sampler_brake(SOURCE_KERNEL_LOCK, now_ns);
	struct scratch *scratch = scratch_begin(SCRATCH_KERNEL_LOCK, SOURCE_KERNEL_LOCK, task, now_ns);
	if (!scratch) {
		tally_loss(window_at(now_ns).slot, SOURCE_KERNEL_LOCK, LOSS_HOOK_MISSED, weight);
		return 0;
	}
	scratch->record.weight = weight;
	scratch->record.blocked = wait_figures_of(charge_ns, now_ns - since_ns, now_ns - thread->lock_since_ns);
	scratch->record.origin.lock_type = thread->lock_type;
	scratch->record.origin.lock_address = lock;
	/* The maps have locks too. */
	capture(context, scratch, SCRATCH_KERNEL_LOCK, thread, CAPTURE_NEEDS_RING);
	return 0;
}
