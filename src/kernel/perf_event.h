/* One perf event on every CPU, running a BPF program. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/log.h"

struct perf_event_choice {
	const char *name;
	uint32_t type;
	uint64_t config;
	/* Events between samples; or 0, and samples a second. */
	uint64_t period;
	uint64_t rate_hz;
};

/* Fills in name, type and config from one of perf's generic names or a raw code such as "r01c2". */
int perf_event_find(const char *name, struct perf_event_choice *choice, struct problem *problem);

struct perf_events;

/* only_cpu is -1 for all. */
int perf_events_new(const struct perf_event_choice *choice, int program_fd, int only_cpu, struct perf_events **ret,
		    struct problem *problem);
void perf_events_free(struct perf_events *events);
DEFINE_CLEANUP(struct perf_events *, perf_events_free)

/* An event dies with its CPU and stays dead when that returns. */
void perf_events_follow_cpus(struct perf_events *events);

/* For other users of per-CPU events. */
struct perf_event_attr;

struct cpu_event {
	int fd;
	uint64_t enabled_ns;
};

/* -ENODEV if the CPU is offline. */
int cpu_event_open(struct cpu_event *event, struct perf_event_attr *attributes, int cpu);
void cpu_event_close(struct cpu_event *event);

/* Whether it has been live since this was last asked. */
bool cpu_event_is_alive(struct cpu_event *event);
