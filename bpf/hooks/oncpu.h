/* Samples from perf events: the CPU clock, and the event of --event. */
#pragma once

#include "core/capture.h"
#include "hooks/cpu_count.h"

static __always_inline void take_sample(struct bpf_perf_event_data *context, enum scratch_slot slot,
					enum stack_source source, __u64 weight)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = NULL;

	if (task->pid) {
		thread = target_find(task);
		if (!thread)
			return;
	} else if (!settings.include_idle || settings.selection != SELECT_ALL || !settings.kernel_threads ||
		   !controls.start_ns) {
		return;
	}

	/* Under --max-overhead one sample, chosen at random, stands for several. */
	__u64 step = READ_ONCE(controls.step[source]);
	if (step > 1 && bpf_get_prandom_u32() % step)
		return;
	if (source == SOURCE_CPU && !is_time_counted(task))
		__sync_fetch_and_add(&cpu_count.uncounted_samples, step);
	capture_weight(context, slot, source, thread, weight * step);
}

SEC("perf_event")
int on_cpu_sample(struct bpf_perf_event_data *context)
{
	take_sample(context, SCRATCH_CPU, SOURCE_CPU, 1);
	return 0;
}

SEC("perf_event")
int on_event(struct bpf_perf_event_data *context)
{
	take_sample(context, SCRATCH_EVENT, SOURCE_EVENT, context->sample_period);
	return 0;
}
