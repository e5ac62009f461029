#include "kernel/sources.h"

#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/units.h"

#define EVERY(name, config)                                                                                            \
	{                                                                                                              \
		name, PERF_TYPE_SOFTWARE, config, 1, 0                                                                 \
	}

static const struct source_info sources[SOURCE_WEIGHTED] = {
	[SOURCE_CPU] = { "cpu", "on_cpu_", SCRATCH_CPU, 1, "step_samples", 1, { { .program = "on_cpu_sample" } } },
	[SOURCE_EVENT] = { "event", "on_event", SCRATCH_EVENT, 1, "step_samples", 1, { { .program = "on_event" } } },
	[SOURCE_WAIT] = { "offcpu", "on_switch", SCRATCH_WAIT, NS_PER_MS, "step_us", NS_PER_US, { { 0 } } },
	[SOURCE_KERNEL_LOCK] = { "locks",
				 "on_contention_",
				 SCRATCH_LOCK,
				 100 * NS_PER_US,
				 "kernel_step_us",
				 NS_PER_US,
				 { { 0 } } },
	[SOURCE_FAULT] = { "faults",
			   "on_fault_",
			   SCRATCH_FAULT,
			   64 * KIB,
			   "step_bytes",
			   1,
			   { { "on_fault_begin", EVERY("page-faults", PERF_COUNT_SW_PAGE_FAULTS) },
			     { "on_fault_end", EVERY("minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN) },
			     { "on_fault_end", EVERY("major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ) } } },
	[SOURCE_ALLOC] = { "alloc", "on_allocat", SCRATCH_ALLOC, 16 * KIB, "step_bytes", 1, { { 0 } } },
};

const struct source_info *source_info(enum stack_source source)
{
	return &sources[source];
}
