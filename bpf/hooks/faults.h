/* Page faults, weighed by the pages that each made resident: the count after it less the count before. */
#pragma once

#include "core/capture.h"
#include "core/sampler.h"

enum {
	MM_FILEPAGES,
	MM_ANONPAGES,
	MM_SWAPENTS,
	MM_SHMEMPAGES,
	MM_COUNTERS,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct percpu_counter {
	__s64 count;
	__s32 *counters;
};

struct mm_struct___per_cpu {
	struct percpu_counter rss_stat[MM_COUNTERS];
};

struct mm_rss_stat {
	long unused;
};

struct mm_struct___per_task {
	struct mm_rss_stat rss_stat;
};

struct task_rss_stat {
	int count[MM_COUNTERS];
};

struct task_struct___per_task {
	struct task_rss_stat rss_stat;
};

struct bpf_array {
	void *pptrs[1];
};

#pragma clang attribute pop

/* The kernel keeps a shared count, and a remainder for each CPU (from Linux 6.2) or task that it adds in batches. */
struct resident_pages {
	__s64 shared;
	__s64 local;
	/* A bit for each counter whose remainder is 0, as it is after a batch. */
	__u8 emptied;
};

static __always_inline bool has_remainders_by_cpu(void)
{
	const struct mm_struct___per_cpu *mm = NULL;

	return bpf_core_field_exists(mm->rss_stat[0].counters);
}

/* Found from a per-CPU map of our own, since the kernel's table of offsets may have no symbol. */
static __always_inline __u64 per_cpu_offset(void)
{
	__u64 here = (__u64)this_processor(), address = 0;
	struct bpf_array *array = (struct bpf_array *)&processors;

	bpf_probe_read_kernel(&address, sizeof(address), &here);
	bpf_probe_read_kernel(&here, sizeof(here), &array);
	array = (struct bpf_array *)here;
	return address - (__u64)BPF_CORE_READ(array, pptrs[0]);
}

static __always_inline void add_counter(struct resident_pages *pages, struct task_struct *task, const int counter,
					__u64 cpu_offset)
{
	struct mm_struct___per_cpu *mm = (void *)task->mm;
	__s32 local = 0;
	__s64 shared = 0;

	if (has_remainders_by_cpu()) {
		struct percpu_counter *first = &mm->rss_stat[0];
		struct percpu_counter *own = (void *)first + (__u64)counter * bpf_core_type_size(struct percpu_counter);
		shared = own->count;
		bpf_probe_read_kernel(&local, sizeof(local), (void *)own->counters + cpu_offset);
	} else {
		struct mm_struct___per_task *old_mm = (void *)mm;
		struct task_struct___per_task *old_task = (void *)task;
		bpf_probe_read_kernel(&shared, sizeof(shared), (long *)&old_mm->rss_stat + counter);
		if (bpf_core_field_exists(old_task->rss_stat))
			bpf_probe_read_kernel(&local, sizeof(local), (int *)&old_task->rss_stat.count + counter);
	}
	pages->shared += shared;
	pages->local += local;
	pages->emptied |= !local << counter;
}

static __always_inline struct resident_pages resident_pages(struct task_struct *task)
{
	struct processor *processor = this_processor();
	struct resident_pages pages = { 0 };

	if (!processor)
		return pages;
	if (!processor->per_cpu_offset)
		processor->per_cpu_offset = per_cpu_offset();
	add_counter(&pages, task, MM_FILEPAGES, processor->per_cpu_offset);
	add_counter(&pages, task, MM_ANONPAGES, processor->per_cpu_offset);
	add_counter(&pages, task, MM_SHMEMPAGES, processor->per_cpu_offset);
	return pages;
}

static __always_inline void begin_stretch(struct fault *fault, struct task_struct *task)
{
	struct resident_pages pages = resident_pages(task);

	fault->pages_before = pages.shared + pages.local;
	fault->local_pages_before = pages.local;
	fault->emptied_before = pages.emptied;
	fault->cpu = bpf_get_smp_processor_id() + 1;
}

/* Returns false if the stretch was not seen to begin on this CPU, as when the kernel left out a sched_switch. */
static __always_inline bool end_stretch(struct fault *fault, struct task_struct *task)
{
	bool was_seen = fault->cpu == bpf_get_smp_processor_id() + 1;

	fault->cpu = 0;
	if (!was_seen)
		return false;

	/* Other threads move the shared count, so it is read only if the remainder did not take this fault's pages.
	 * One that frees had made negative also rises when it is emptied. */
	struct resident_pages pages = resident_pages(task);
	__s64 grown = pages.local - fault->local_pages_before;
	bool was_emptied = pages.emptied & ~fault->emptied_before;
	fault->grown += grown > 0 && !was_emptied ? grown : pages.shared + pages.local - fault->pages_before;
	return true;
}

static __always_inline struct thread *faulting_thread(struct task_struct *task)
{
	struct thread *thread = task->mm ? thread_find(task) : NULL;

	return thread && thread->fault.is_open ? thread : NULL;
}

SEC("perf_event")
int on_fault_begin(struct bpf_perf_event_data *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = target_find(task);

	if (thread && task->mm) {
		thread->fault.is_open = true;
		thread->fault.grown = 0;
		begin_stretch(&thread->fault, task);
	}
	return 0;
}

/* A fault may sleep or be preempted. Other threads' pages come in meanwhile, and it may go on with another CPU's
 * remainder, so only its stretches on a CPU are counted. */
SEC("tp_btf/sched_switch")
int on_fault_switch(__u64 *context)
{
	struct task_struct *previous = (void *)context[1], *next = (void *)context[2];
	struct thread *thread = faulting_thread(previous);

	if (thread)
		end_stretch(&thread->fault, previous);
	thread = faulting_thread(next);
	if (thread)
		begin_stretch(&thread->fault, next);
	return 0;
}

SEC("perf_event")
int on_fault_end(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = faulting_thread(task);

	if (!thread)
		return 0;

	thread->fault.is_open = false;
	bool is_measured = end_stretch(&thread->fault, task);
	__s64 grown = thread->fault.grown;
	/* Unmeasured, all that is known is that a page came in. */
	if (!is_measured && grown <= 0)
		grown = 1;
	if (grown <= 0)
		return 0;

	__u64 bytes =
		sampler_charge(&thread->faults, grown * settings.page_bytes, READ_ONCE(controls.step[SOURCE_FAULT]));
	if (!bytes)
		return 0;

	sampler_brake(SOURCE_FAULT, bpf_ktime_get_ns());
	capture_weight(context, SCRATCH_FAULT, SOURCE_FAULT, thread, bytes);
	return 0;
}
