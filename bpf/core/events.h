/* Single events: the times of what is counted in the kernel, long runs, and the births and exits of threads. */
#pragma once

#include "abi/events.h"
#include "core/scratch.h"

static __always_inline struct event_record event_head(enum event_record_type type, __u32 tid, __u64 start_ns,
						      __u64 end_ns)
{
	struct window window = window_at(end_ns);

	return (struct event_record){ .type = RECORD_EVENT,
				      .event_type = type,
				      .window_slot = window.slot,
				      .tid = tid,
				      .window_start_ns = window.start_ns,
				      .start_ns = start_ns,
				      .end_ns = end_ns };
}

/* A count has no room for times, so they go through the ring, without a stack. The daemon notices any that are missing,
 * so they may give way to stacks when the ring fills. Long waits are worth their room. */
__noinline int send_counted_event(__u32 slot, __u64 count_ns)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	const struct stack_record *record = &scratch->record;
	bool is_wait = record->origin.source == SOURCE_WAIT;
	__u64 start_ns = is_wait ? record->wait_start_ns : record->time_ns;
	if ((!is_wait && record->origin.source != SOURCE_CPU) ||
	    (record->time_ns - start_ns < MIN_RUN_NS &&
	     bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 2))
		return 0;

	struct counted_record counted = {
		.event = { .type = RECORD_EVENT,
			   .event_type = is_wait ? EVENT_RECORD_COUNTED_WAIT : EVENT_RECORD_COUNTED_SAMPLE,
			   .window_slot = record->window_slot,
			   .tid = record->origin.tid,
			   .window_start_ns = record->window_start_ns,
			   .start_ns = start_ns,
			   .end_ns = record->time_ns },
		.wake_ns = is_wait ? record->wake_ns : start_ns,
		.count_ns = count_ns,
		.weight = record->weight,
		.runnable_weight = record->runnable_weight,
	};
	bpf_ringbuf_output(&ring, &counted, sizeof(counted), ring_flags(false));
	return 0;
}

/* NULL if the ring is full. Else it must be given to thread_record_send(). */
static __always_inline struct thread_record *thread_record_begin(enum event_record_type type, struct task_struct *task,
								 __u64 start_ns, __u64 end_ns)
{
	struct thread_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record) {
		struct tally *tally = tally_of(window_at(end_ns).slot);
		if (tally)
			__sync_fetch_and_add(&tally->unreported_events, 1);
		return NULL;
	}
	__builtin_memset(record, 0, sizeof(*record));
	task_describe(task, &record->origin);
	record->event = event_head(type, record->origin.tid, start_ns, end_ns);
	record->pid = record->origin.pid;
	return record;
}

static __always_inline void thread_record_send(struct thread_record *record)
{
	bpf_ringbuf_submit(record, ring_flags(false));
}

/* `parent` is NULL for the COMMAND. */
static __always_inline void report_birth(struct task_struct *parent, struct task_struct *child, __u64 now_ns)
{
	struct thread_record *record =
		settings.thread_events && controls.start_ns
			? thread_record_begin(EVENT_RECORD_BIRTH, parent ?: child, now_ns, now_ns)
			: NULL;
	if (!record)
		return;
	record->event.tid = task_tid(child);
	record->pid = task_pid(child);
	if (!parent)
		record->origin.tid = 0;
	thread_record_send(record);
}

static __always_inline void report_thread_event(enum event_record_type type, struct task_struct *task,
						const struct thread *thread, __u64 start_ns, __u64 end_ns, __u64 ran_ns)
{
	struct thread_record *record = thread_record_begin(type, task, start_ns, end_ns);

	if (!record)
		return;
	record->ran_ns = ran_ns;
	if (settings.pid_namespace && !record->event.tid) {
		/* A task that has been reaped has no numbers left. */
		record->pid = thread->pid;
		record->event.tid = thread->tid;
	}
	thread_record_send(record);
}

/* Call it when the thread leaves a CPU, with last_run_ns set and since_ns not yet moved. A preemption ends no run. */
static __always_inline void follow_run(struct task_struct *task, struct thread *thread, __u32 state, __u64 now_ns)
{
	if (!settings.thread_events)
		return;
	if (!thread->awake_ran_ns)
		thread->awake_ns = now_ns - thread->last_run_ns;
	thread->awake_ran_ns += thread->last_run_ns;
	if (!state)
		return;

	if (thread->awake_ran_ns >= MIN_RUN_NS && controls.start_ns)
		report_thread_event(EVENT_RECORD_RUN, task, thread, thread->awake_ns, now_ns, thread->awake_ran_ns);
	if ((state & TASK_DEAD) && controls.start_ns)
		report_thread_event(EVENT_RECORD_EXIT, task, thread, now_ns, now_ns, 0);
	thread->awake_ran_ns = 0;
}

/* For a thread that is listed after a cut. `running_ns` is how long it had been on its CPU then, or 0. */
static __always_inline void report_run_so_far(struct task_struct *task, const struct thread *thread, __u64 running_ns,
					      __u64 cut_ns)
{
	__u64 start_ns = thread->awake_ran_ns ? thread->awake_ns : cut_ns - running_ns;
	__u64 ran_ns = thread->awake_ran_ns + running_ns;

	if (settings.thread_events && ran_ns >= MIN_RUN_NS && start_ns + MIN_RUN_NS <= cut_ns)
		report_thread_event(EVENT_RECORD_RUN_SO_FAR, task, thread, start_ns, cut_ns, ran_ns);
}
