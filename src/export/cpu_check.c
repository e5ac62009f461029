#include "export/cpu_check.h"

#include <math.h>

#include "base/clock.h"

/* The scheduler brings a running thread's clock up to date at each tick, and ticks may be this far apart. */
#define LONGEST_TICK_NS (10 * NS_PER_MS)
/* A sound window is then taken for a bad one about once in a million. */
#define STANDARD_ERRORS 5
/* The two do not measure quite the same: interrupts and time stolen by a hypervisor may be in one and not the other. */
#define ALLOWED_BIAS 0.1
#define MAX_UNSURE_SHARE 0.05

static uint64_t lateness_ns(const struct cpu_mark *mark)
{
	return MAX(mark->reading.time_ns, mark->cut_ns) - MIN(mark->reading.time_ns, mark->cut_ns) + LONGEST_TICK_NS;
}

void cpu_check_set_count(struct metadata *metadata, const struct cpu_mark *start, const struct cpu_mark *end)
{
	const struct cpu_count *before = &start->reading.count, *after = &end->reading.count;
	struct kind_metadata *cpu = &metadata->kinds[KIND_CPU];
	uint64_t ran_ns = after->ran_ns - before->ran_ns, unsure_ns = after->unsure_ns - before->unsure_ns;

	if (!cpu->is_on || !start->reading.time_ns || !end->reading.time_ns || !ran_ns ||
	    (double)unsure_ns > MAX_UNSURE_SHARE * (double)ran_ns)
		return;

	cpu->has_kernel_count = true;
	cpu->kernel_cpu_ns = ran_ns;
	cpu->uncounted_samples = after->uncounted_samples - before->uncounted_samples;
	cpu->kernel_cpu_error_ns = unsure_ns + lateness_ns(start) * MAX(start->reading.moving_threads, 1) +
				   lateness_ns(end) * MAX(end->reading.moving_threads, 1);
}

void cpu_check_judge(struct metadata *metadata)
{
	struct kind_metadata *cpu = &metadata->kinds[KIND_CPU];

	if (!cpu->has_kernel_count)
		return;

	uint64_t period_ns = cpu->period_ns ?: NS_PER_SECOND / MAX(metadata->rate_hz, 1);
	cpu->accounted_cpu_ns = (cpu->total - MIN(cpu->uncounted_samples, cpu->total)) * period_ns;
	cpu->accounted_share = (double)cpu->accounted_cpu_ns / (double)cpu->kernel_cpu_ns;

	/* A count of N samples has a standard error of at most the square root of N. */
	double kernel_ns = (double)cpu->kernel_cpu_ns, accounted_ns = (double)cpu->accounted_cpu_ns;
	double sample_ns = (double)(period_ns * MAX(cpu->step_samples, 1));
	double allowed_ns = STANDARD_ERRORS * sqrt(MAX(kernel_ns, accounted_ns) * sample_ns) +
			    ALLOWED_BIAS * kernel_ns + (double)cpu->kernel_cpu_error_ns;

	if (accounted_ns < kernel_ns - allowed_ns)
		notes_add(
			&metadata->notes,
			"the samples account for less CPU time than the kernel counted, so some work is missing from the profile; "
			"work that runs with interrupts off or in step with the timer is not sampled fairly, so try another -F");
	else if (accounted_ns > kernel_ns + allowed_ns)
		notes_add(
			&metadata->notes,
			"the samples account for more CPU time than the kernel counted; they include interrupts and time that a "
			"hypervisor took, and work in step with the timer is sampled too often, so try another -F");
}
