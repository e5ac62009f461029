#include "kernel/perf_event.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "kernel/features.h"

struct perf_events {
	struct perf_event_attr attributes;
	int program_fd;
	int only_cpu;
	int cpu_count;
	struct cpu_event by_cpu[];
};

int cpu_event_open(struct cpu_event *event, struct perf_event_attr *attributes, int cpu)
{
	attributes->size = sizeof(*attributes);
	attributes->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
	*event = (struct cpu_event){ .fd = (int)syscall(SYS_perf_event_open, attributes, -1, cpu, -1,
							PERF_FLAG_FD_CLOEXEC) };
	return event->fd < 0 ? -errno : 0;
}

void cpu_event_close(struct cpu_event *event)
{
	if (event->fd >= 0)
		close(TAKE_FD(event->fd));
}

bool cpu_event_is_alive(struct cpu_event *event)
{
	struct {
		uint64_t count;
		uint64_t enabled_ns;
	} reading;

	if (event->fd < 0 || read(event->fd, &reading, sizeof(reading)) != sizeof(reading))
		return false;

	bool has_run = reading.enabled_ns != event->enabled_ns;
	event->enabled_ns = reading.enabled_ns;
	return has_run;
}

static int open_on(struct perf_events *events, int cpu)
{
	struct cpu_event *event = &events->by_cpu[cpu];

	if (events->only_cpu >= 0 && cpu != events->only_cpu)
		return -ENODEV;

	int err = cpu_event_open(event, &events->attributes, cpu);
	if (!err && (ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, events->program_fd) ||
		     ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0))) {
		err = -errno;
		cpu_event_close(event);
	}
	return err;
}

static int explain(int err, const struct perf_event_choice *choice, int only_cpu, struct problem *problem)
{
	if (err == -ENODEV && only_cpu >= 0)
		return problem_set(problem, err, "cannot sample CPU %d: it is offline or does not exist; see `lscpu`",
				   only_cpu);
	if (choice->type != PERF_TYPE_SOFTWARE &&
	    (err == -ENOENT || err == -EOPNOTSUPP || err == -EINVAL || err == -ENODEV))
		return problem_set(problem, err,
				   "this machine cannot sample the event %s: its CPU lacks it, or it is a "
				   "virtual machine with no PMU; use a software event such as cpu-clock or page-faults",
				   choice->name);
	return features_explain_perf_error(err, "sample", problem);
}

int perf_events_new(const struct perf_event_choice *choice, int program_fd, int only_cpu, struct perf_events **ret,
		    struct problem *problem)
{
	/* Above this the kernel would drop samples without a word. */
	uint64_t max_rate_hz = file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", INT32_MAX);
	if (choice->rate_hz > max_rate_hz)
		return problem_set(problem, -ERANGE,
				   "cannot sample at %" PRIu64 " Hz: kernel.perf_event_max_sample_rate is %" PRIu64
				   "; lower -F or raise that",
				   choice->rate_hz, max_rate_hz);

	int cpu_count = libbpf_num_possible_cpus(), opened = 0;
	CLEANUP(perf_events_free)
	struct perf_events *events = calloc(1, sizeof(*events) + cpu_count * sizeof(struct cpu_event));
	if (!events)
		return problem_set(problem, -ENOMEM, "out of memory");

	events->attributes = (struct perf_event_attr){
		.type = choice->type,
		.config = choice->config,
		.freq = !choice->period,
		.sample_period = choice->period ? choice->period : choice->rate_hz,
		.disabled = true,
	};
	events->program_fd = program_fd;
	events->only_cpu = only_cpu;
	while (events->cpu_count < cpu_count) {
		events->by_cpu[events->cpu_count].fd = -1;
		int err = open_on(events, events->cpu_count++);
		if (err && err != -ENODEV)
			return explain(err, choice, only_cpu, problem);
		opened += !err;
	}
	if (!opened)
		return explain(-ENODEV, choice, only_cpu, problem);

	*ret = TAKE(events);
	return 0;
}

void perf_events_free(struct perf_events *events)
{
	for (int cpu = 0; events && cpu < events->cpu_count; cpu++)
		cpu_event_close(&events->by_cpu[cpu]);
	free(events);
}

void perf_events_follow_cpus(struct perf_events *events)
{
	for (int cpu = 0; cpu < events->cpu_count; cpu++) {
		if (cpu_event_is_alive(&events->by_cpu[cpu]))
			continue;
		cpu_event_close(&events->by_cpu[cpu]);
		open_on(events, cpu);
	}
}
