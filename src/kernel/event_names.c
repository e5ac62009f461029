/* perf's names for the events that every PMU driver translates. */
#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "kernel/perf_event.h"

#define NAME_BYTES 64
#define CACHE_OPERATION_SHIFT 8
#define CACHE_RESULT_SHIFT 16

static const struct {
	const char *name;
	uint32_t type;
	uint64_t config;
} generic[] = {
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "idle-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "idle-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
	{ "cgroup-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES },
};

/* In the order of enum perf_hw_cache_id, and of the operations and their results. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node" };
static const char *const outcomes[][PERF_COUNT_HW_CACHE_RESULT_MAX] = {
	{ "loads", "load-misses" },
	{ "stores", "store-misses" },
	{ "prefetches", "prefetch-misses" },
};

static bool find_cache_event(const char *name, uint64_t *ret_config)
{
	for (uint64_t cache = 0; cache < LENGTH(caches); cache++) {
		for (uint64_t i = 0; i < LENGTH(outcomes) * PERF_COUNT_HW_CACHE_RESULT_MAX; i++) {
			uint64_t operation = i / PERF_COUNT_HW_CACHE_RESULT_MAX,
				 result = i % PERF_COUNT_HW_CACHE_RESULT_MAX;
			char candidate[NAME_BYTES];
			snprintf(candidate, sizeof(candidate), "%s-%s", caches[cache], outcomes[operation][result]);
			if (strcasecmp(candidate, name) == 0) {
				*ret_config = cache | operation << CACHE_OPERATION_SHIFT | result << CACHE_RESULT_SHIFT;
				return true;
			}
		}
	}
	return false;
}

static bool find_raw_event(const char *name, uint64_t *ret_config)
{
	char *end;

	if (name[0] != 'r' || !isxdigit((unsigned char)name[1]))
		return false;
	errno = 0;
	*ret_config = strtoull(name + 1, &end, 16);
	return !*end && !errno;
}

int perf_event_find(const char *name, struct perf_event_choice *choice, struct problem *problem)
{
	choice->name = name;
	for (size_t i = 0; i < LENGTH(generic); i++) {
		if (strcasecmp(generic[i].name, name) == 0) {
			choice->type = generic[i].type;
			choice->config = generic[i].config;
			return 0;
		}
	}
	if (find_cache_event(name, &choice->config))
		choice->type = PERF_TYPE_HW_CACHE;
	else if (find_raw_event(name, &choice->config))
		choice->type = PERF_TYPE_RAW;
	else
		return problem_set(problem, WRONG_CALL,
				   "--event: there is no event '%s'; use one of perf's generic names, "
				   "such as cycles, LLC-load-misses or page-faults, or a raw code such as r01c2",
				   name);
	return 0;
}
