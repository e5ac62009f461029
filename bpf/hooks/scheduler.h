/* Off-CPU time. A switch only stamps; the stack is taken when the thread resumes, once the wait's length has shown
 * that it will be charged. */
#pragma once

#include "core/capture.h"
#include "core/sampler.h"
#include "hooks/futex.h"
#include "hooks/switch_notes.h"
#include "waits/evidence.h"

static __always_inline bool is_state_wanted(enum thread_state state)
{
	return settings.states & (1 << state);
}

static __always_inline bool is_wait_wanted(struct task_struct *task, const struct thread *thread)
{
	if (!controls.start_ns || thread->is_left_out ||
	    !(is_state_wanted(thread->state) || is_state_wanted(STATE_RUNNABLE)))
		return false;
	return !settings.locks_only || (thread->state == STATE_SLEEPING && is_in_futex_wait(task));
}

/* Of the run that the thread is in, as far as it lies after recording began. */
static __always_inline __u64 run_until(const struct thread *thread, __u64 end_ns)
{
	__u64 start_ns = thread->since_ns > controls.start_ns ? thread->since_ns : controls.start_ns;
	return thread->state == STATE_ON_CPU && end_ns > start_ns ? end_ns - start_ns : 0;
}

/* Called at every switch of the thread, so that its time on a CPU can be told as it stood at the last cut. */
static __always_inline void account_on_cpu(struct thread *thread, __u64 now_ns)
{
	if (!settings.on_cpu_time || !thread->since_ns || !controls.start_ns)
		return;

	__u64 cut_ns = window_at(now_ns).start_ns;
	if (thread->since_ns < cut_ns)
		thread->ran_at_cut_ns = thread->ran_ns + run_until(thread, cut_ns);
	thread->ran_ns += run_until(thread, now_ns);
}

static __always_inline __u64 wait_weight(const struct wait *wait)
{
	if (wait->is_exact)
		return microseconds_between(wait->start_ns, wait->end_ns);
	return (wait->blocked_ns + wait->runnable_ns) / NS_PER_US;
}

/* Of a wait that spans a cut, only what no listing has charged is lost. */
static __always_inline void lose_wait(const struct wait *wait, enum loss cause)
{
	struct window window = window_at(wait->end_ns);

	if (!(wait->flags & STACK_SPANS_CUT)) {
		tally_loss(window.slot, SOURCE_WAIT, cause, wait_weight(wait));
		return;
	}

	struct tally *tally = tally_of(window.slot);
	if (tally)
		__sync_fetch_and_add(&tally->unreported_resumes, 1);
	tally_loss(window.slot, SOURCE_WAIT, cause, microseconds_between(wait->unlisted_ns, wait->end_ns));
}

/* Without the waking hook a wait is sampled as a whole, and with it each part by itself. */
static __always_inline void count_waits(struct stack_record *record, const struct wait *wait)
{
	__u64 blocked_ns = record->wake_ns - wait->start_ns, runnable_ns = wait->end_ns - record->wake_ns;

	if (settings.has_waking_hook) {
		record->blocked = wait_figures_of(wait->blocked_ns, blocked_ns, blocked_ns);
		record->runnable = wait_figures_of(wait->runnable_ns, runnable_ns, runnable_ns);
		return;
	}
	if (record->weight)
		record->blocked = wait_figures_of(wait->blocked_ns, blocked_ns + runnable_ns, blocked_ns);
	if (record->runnable_weight)
		record->runnable = wait_figures_of(wait->blocked_ns, blocked_ns + runnable_ns, runnable_ns);
}

/* Shares the wait's charge between the time before its wake-up and the time after. */
static __always_inline void describe_wait(struct stack_record *record, const struct wait *wait,
					  struct task_struct *task)
{
	__u64 length_ns = wait->end_ns - wait->start_ns, wake_ns = wait->wake_ns;

	if (wait->state == STATE_RUNNABLE) {
		wake_ns = wait->start_ns;
	} else if (!settings.has_waking_hook) {
		__u64 queued_ns = task_run_delay_ns(task) - wait->run_delay_ns;
		wake_ns = queued_ns < length_ns ? wait->end_ns - queued_ns : wait->start_ns;
	}
	record->origin.state = wait->state;
	record->flags = wait->flags;
	record->wait_start_ns = wait->start_ns;
	record->wake_ns = wake_ns;
	futex_describe(record);
	if (wait->flags & STACK_SPANS_CUT)
		return;

	__u64 weight = wait_weight(wait);
	if (wait->is_exact)
		record->weight = microseconds_between(wait->start_ns, wake_ns);
	else if (settings.has_waking_hook)
		record->weight = wait->blocked_ns / NS_PER_US;
	else if (length_ns)
		record->weight = weight * (wake_ns - wait->start_ns) / length_ns;
	record->runnable_weight = is_state_wanted(STATE_RUNNABLE) ? weight - record->weight : 0;
	if (!is_state_wanted(wait->state))
		record->weight = 0;
	count_waits(record, wait);
}

/* Without a resume hook the switch reports the wait, and has parked its stack before. */
static __always_inline void report_wait(void *context, const struct wait *wait, struct task_struct *task,
					bool is_resumed)
{
	struct scratch *scratch = scratch_begin(SCRATCH_WAIT, SOURCE_WAIT, task, wait->end_ns);
	if (!scratch) {
		lose_wait(wait, LOSS_HOOK_MISSED);
		return;
	}
	struct thread *thread = thread_find(task);
	describe_wait(&scratch->record, wait, task);
	if (thread)
		gather_evidence(scratch, SCRATCH_WAIT, task, thread, is_resumed);
	if (!(wait->flags & STACK_SPANS_CUT))
		sampler_brake(SOURCE_WAIT, wait->end_ns);

	/* A count belongs to one second, and has no room for a waker. */
	__u32 how = wait->flags || wait->end_ns - wait->start_ns >= NS_PER_SECOND ? CAPTURE_NEEDS_RING : 0;
	if (!is_resumed) {
		scratch->record.flags |= STACK_IS_PARKED;
		how = CAPTURE_NO_STACK;
	}
	if (!capture(context, scratch, SCRATCH_WAIT, thread, how) && (wait->flags & STACK_SPANS_CUT))
		lose_wait(wait, LOSS_RING_FULL);
}

/* A thread that has had many short waits in a window needs fewer stacks for the rest of it. Its stride doubles, up to
 * eight steps, whenever that keeps the stride within one part in SAMPLES_PER_STRIDE of the time sampled so far. */
#define SAMPLES_PER_STRIDE 1024
#define MAX_STRIDE_DOUBLINGS 3

static __always_inline __u64 stride_of(const struct thread *thread, __u64 step_ns)
{
	__u32 rounds = thread->sampled_waits / SAMPLES_PER_STRIDE, doublings = rounds ? rounds - 1 : 0;

	return step_ns << (doublings < MAX_STRIDE_DOUBLINGS ? doublings : MAX_STRIDE_DOUBLINGS);
}

/* Each window begins a stride of its own, so that it errs by less than one, and not by one at each end. */
static __always_inline __u64 sample_wait(struct thread *thread, __u64 length_ns, __u64 step_ns, __u64 window_start_ns)
{
	if (length_ns >= step_ns)
		return length_ns;
	if (thread->waits_window_ns != window_start_ns) {
		thread->waits_window_ns = window_start_ns;
		thread->waits = (struct sampler){ 0 };
		thread->sampled_waits = 0;
	}

	__u64 charge_ns = sampler_charge(&thread->waits, length_ns, stride_of(thread, step_ns));
	if (charge_ns)
		thread->sampled_waits++;
	return charge_ns;
}

/* When a thread that is runnable at `now_ns` was woken, by the time that the scheduler says it has spent on run queues
 * since it was switched out. A kernel that keeps no such time leaves the whole wait as blocked. */
static __always_inline __u64 wake_by_run_delay(struct task_struct *task, const struct thread *thread, __u64 start_ns,
					       __u64 now_ns)
{
	if (!settings.has_queue_clock)
		return now_ns;

	__u64 queued_ns = task->sched_info.run_delay - thread->run_delay_ns;
	__u64 enqueued_ns = task->sched_info.last_queued, clock_ns = task->se.cfs_rq->rq->clock;
	if (enqueued_ns && clock_ns > enqueued_ns)
		queued_ns += clock_ns - enqueued_ns;
	return queued_ns < now_ns - start_ns ? now_ns - queued_ns : start_ns;
}

/* Fills in what the wait that ends now is charged. Returns whether that is anything. */
static __always_inline bool charge_wait(struct task_struct *task, struct thread *thread, struct wait *wait)
{
	__u64 length_ns = wait->end_ns - wait->start_ns, step_ns = READ_ONCE(controls.step[SOURCE_WAIT]);
	__u64 cut_ns = window_at(wait->end_ns).start_ns;
	bool needs_wake = settings.has_waking_hook && thread->state != STATE_RUNNABLE;
	bool was_woken = needs_wake && thread->wake_ns > wait->start_ns && thread->wake_ns <= wait->end_ns;

	/* A wake-up is not seen if it comes before the switch, or interrupts our program for another wake-up. */
	if (needs_wake && !was_woken)
		wait->wake_ns = wake_by_run_delay(task, thread, wait->start_ns, wait->end_ns);
	else
		wait->wake_ns = was_woken ? thread->wake_ns : wait->start_ns;
	if (settings.wakers && was_woken && thread->has_waker)
		wait->flags |= STACK_HAS_WAKER;

	if (wait->start_ns < cut_ns) {
		wait->flags |= STACK_SPANS_CUT;
		wait->unlisted_ns = thread->listed_cut_ns > wait->start_ns ? thread->listed_cut_ns : wait->start_ns;
		return true;
	}
	if (length_ns < settings.min_wait_ns || length_ns > settings.max_wait_ns)
		return false;

	if (!settings.has_waking_hook) {
		wait->blocked_ns = sample_wait(thread, length_ns, step_ns, cut_ns);
		wait->is_exact = length_ns >= step_ns;
		return wait->blocked_ns;
	}
	__u64 blocked_ns = wait->wake_ns - wait->start_ns;
	if (was_woken)
		wait->blocked_ns = thread->blocked_charge_ns;
	else if (blocked_ns)
		wait->blocked_ns = sample_wait(thread, blocked_ns, step_ns, cut_ns);
	wait->is_exact = blocked_ns && wait->blocked_ns == blocked_ns;
	wait->runnable_ns = wait->end_ns - wait->wake_ns;
	if (!wait->is_exact)
		wait->runnable_ns = sample_wait(thread, wait->runnable_ns, step_ns, cut_ns);
	return wait->blocked_ns + wait->runnable_ns;
}

/* The kernel starts a thread's CPU clock when it decides to run it, which on an idle CPU is some microseconds before
 * the switch. A wait ends then too, or a thread that naps often would have more time than has passed. */
static __always_inline __u64 wait_end_ns(const struct thread *thread, __u64 queue_ns, __u64 now_ns)
{
	__u64 end_ns = thread->since_ns + (queue_ns - thread->queue_clock_ns);

	if (settings.has_waking_hook && end_ns < thread->wake_ns)
		end_ns = thread->wake_ns;
	return thread->queue_clock_ns && end_ns > thread->since_ns && now_ns - end_ns <= MAX_SWITCH_LAG_NS ? end_ns
													   : now_ns;
}

/* It also stops the clock some microseconds before the switch that preempts a thread. Where that makes the wait longer
 * than the time between the switches, its start moves back into the run before it, but never across a cut. */
static __always_inline void date_back_preemption(struct thread *thread, __u64 queue_ns, __u64 now_ns)
{
	if (thread->state != STATE_RUNNABLE || !thread->queue_clock_ns || !thread->since_ns || !controls.start_ns)
		return;

	__u64 start_ns = now_ns - (queue_ns - thread->queue_clock_ns);
	__u64 early_ns = thread->since_ns - start_ns;
	if (early_ns > MAX_SWITCH_LAG_NS || early_ns > thread->last_run_ns || start_ns < window_at(now_ns).start_ns)
		return;

	thread->since_ns = start_ns;
	if (settings.on_cpu_time)
		thread->ran_ns -= early_ns;
}

static __always_inline void switch_in(void *context, struct task_struct *task, struct thread *thread, __u64 now_ns,
				      bool may_send)
{
	struct wait wait = { .start_ns = thread->since_ns, .end_ns = now_ns };
	bool is_charged = wait.start_ns && thread->state != STATE_ON_CPU && now_ns > wait.start_ns &&
			  is_wait_wanted(task, thread) && charge_wait(task, thread, &wait);

	wait.state = thread->state;
	account_on_cpu(thread, now_ns);
	thread->state = STATE_ON_CPU;
	thread->since_ns = now_ns;
	if (!is_charged)
		return;

	wait.tid = task->pid;
	wait.run_delay_ns = thread->run_delay_ns;
	if (may_send && !settings.has_resume_hook) {
		report_wait(context, &wait, task, false);
		return;
	}

	struct processor *processor = this_processor();
	if (!processor)
		return;
	if (processor->resumed.tid)
		lose_wait(&processor->resumed, LOSS_HOOK_MISSED);
	processor->resumed = wait;
	this_cpus_notes()->arrived_pid = ARRIVAL_HAS_WORK;
}

static __always_inline void report_exit(struct task_struct *task, const struct thread *thread, __u64 now_ns)
{
	struct scratch *scratch = scratch_begin(SCRATCH_WAIT, SOURCE_EXITED, task, now_ns);
	if (!scratch)
		return;

	scratch->record.origin.has_user_stack = false;
	scratch->record.ran_at_cut_ns = thread->ran_at_cut_ns;
	scratch->record.ran_ns = thread->ran_ns;
	scratch->record.thread_serial = thread->serial;
	if (settings.pid_namespace) {
		/* A task that has been reaped has no numbers left. */
		scratch->record.origin.pid = thread->pid;
		scratch->record.origin.tid = thread->tid;
	}
	capture(NULL, scratch, SCRATCH_WAIT, NULL, CAPTURE_NO_STACK);
}

/* With no resume hook every wait's stack must be taken, for its length is not known yet. */
static __always_inline void park_stack(void *context, struct task_struct *task, struct thread *thread, __u64 now_ns)
{
	if (!is_wait_wanted(task, thread) || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 2)
		return;

	struct scratch *scratch = scratch_begin(SCRATCH_WAIT, SOURCE_PARKED, task, now_ns);
	if (scratch)
		capture(context, scratch, SCRATCH_WAIT, thread, CAPTURE_NEEDS_RING | CAPTURE_IN_SWITCH);
}

/* The thread is leaving a CPU that it was not seen to get. The stack of the wait before that is gone. */
static __always_inline void lose_unseen_wait(struct task_struct *task, struct thread *thread, __u64 now_ns)
{
	__u64 ran_ns = task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
	struct wait wait = { .start_ns = thread->since_ns, .end_ns = now_ns - ran_ns };

	if (ran_ns < now_ns - wait.start_ns && wait.end_ns >= window_at(now_ns).start_ns &&
	    is_wait_wanted(task, thread) && charge_wait(task, thread, &wait))
		lose_wait(&wait, LOSS_HOOK_MISSED);
}

static __always_inline void switch_out(void *context, struct task_struct *task, struct thread *thread,
				       bool is_preempted, __u64 queue_ns, __u64 now_ns, bool may_send)
{
	__u32 state = is_preempted ? 0 : task->__state;

	if (thread->state != STATE_ON_CPU && thread->since_ns)
		lose_unseen_wait(task, thread, now_ns);
	account_on_cpu(thread, now_ns);
	thread->last_run_ns = thread->since_ns ? run_until(thread, now_ns) : 0;
	follow_run(task, thread, state, now_ns);
	thread_stamp_off(thread, task, state_from_kernel(state), now_ns);
	thread->queue_clock_ns = queue_ns;
	if (settings.only_cpu >= 0 && bpf_get_smp_processor_id() != (__u32)settings.only_cpu)
		thread->is_left_out = true;

	if (state & TASK_DEAD) {
		thread->is_left_out = true;
		if (may_send && settings.on_cpu_time && controls.start_ns)
			report_exit(task, thread, now_ns);
	} else if (may_send && !settings.has_resume_hook) {
		park_stack(context, task, thread, now_ns);
	}
}

/* A task that no program has stored anything for is passed over without a call. */
static __always_inline struct thread *switched_target(struct task_struct *task)
{
	struct thread *thread = task->bpf_storage ? thread_find(task) : NULL;

	if (!thread || !controls.found_since_ns)
		return NULL;
	if (thread_is_target(thread, task))
		return thread;
	thread->since_ns = 0;
	return NULL;
}

static __always_inline int follow_switch(__u64 *context, bool may_send)
{
	struct task_struct *previous = (void *)context[1], *next = (void *)context[2];
	struct thread *leaving = switched_target(previous), *arriving = switched_target(next);
	struct switch_notes *notes = this_cpus_notes();

	if (notes->arrived_pid != ARRIVAL_HAS_WORK)
		notes->arrived_pid = next->pid;
	if (!leaving) {
		/* Or clang tests both with one OR, which older verifiers refuse on pointers. */
		barrier_var(arriving);
		if (!arriving)
			return 0;
	}

	/* The idle task's queue is its CPU's too. */
	__u64 queue_ns = queue_clock_ns(next), now_ns = switch_time_ns(notes, queue_ns, !previous->pid);
	if (leaving)
		switch_out(context, previous, leaving, (__u8)context[0], queue_ns, now_ns, may_send);
	if (arriving) {
		date_back_preemption(arriving, queue_ns, now_ns);
		switch_in(context, next, arriving, wait_end_ns(arriving, queue_ns, now_ns), may_send);
	}
	return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
	return follow_switch(context, false);
}

/* For --wall, and where there is no resume hook. It is apart because even code that is switched off takes time to load.
 */
SEC("tp_btf/sched_switch")
int on_switch_sending(__u64 *context)
{
	return follow_switch(context, true);
}

/* Some kernels leave out sched_switch now and then. The wait's stack is still there when the thread resumes. */
static __always_inline void make_up_for_switch(void *context, struct task_struct *task)
{
	struct thread *thread = switched_target(task);

	if (thread && thread->state != STATE_ON_CPU)
		switch_in(context, task, thread, wait_end_ns(thread, queue_clock_ns(task), bpf_ktime_get_ns()), false);
}

static __always_inline int resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct switch_notes *notes = this_cpus_notes();
	struct processor *processor = notes->arrived_pid == task->pid ? NULL : this_processor();
	if (!processor)
		return 0;

	make_up_for_switch(context, task);
	notes->arrived_pid = task->pid;
	if (!processor->resumed.tid)
		return 0;
	if (processor->resumed.tid == (__u32)task->pid)
		report_wait(context, &processor->resumed, task, true);
	else
		lose_wait(&processor->resumed, LOSS_HOOK_MISSED);
	processor->resumed.tid = 0;
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resume_tracepoint(__u64 *context)
{
	return resume(context);
}

SEC("fentry/finish_task_switch")
int on_resume_fentry(__u64 *context)
{
	return resume(context);
}

SEC("kprobe")
int on_resume_kprobe(struct pt_regs *context)
{
	return resume(context);
}
