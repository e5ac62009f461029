/* Every kind of profile, once. Its flag, files, units, pprof types and BPF programs are all read from its row. */
#pragma once

/* KIND(id, name, option setter, name of the option's value, help, title, what is counted, unit, pprof type, pprof unit)
 *
 * A kind whose programs in bpf/ take stacks of their own goes on with
 * SOURCE(id, kind, how the programs' names begin, least step, its field in the metadata, its divisor, perf events)
 * as struct source_info describes. The programs use SOURCE_id and SCRATCH_id. */
/* clang-format off */
#define KINDS(KIND, SOURCE)                                                                                            \
	KIND(CPU, "cpu", switch, NULL, "where the CPU goes, in samples",                                               \
	     "On-CPU time", "", SAMPLES, "cpu", "nanoseconds")                                                         \
	SOURCE(CPU, CPU, "on_cpu_", 1, step_samples, 1, { .program = "on_cpu_sample" })                                \
                                                                                                                       \
	KIND(OFFCPU, "offcpu", switch, NULL, "where threads wait, in microseconds",                                    \
	     "Off-CPU time", "context switches", MICROSECONDS, "offcpu", "nanoseconds")                                \
	SOURCE(WAIT, OFFCPU, "on_switch", NS_PER_MS, step_us, NS_PER_US, { 0 })                                        \
                                                                                                                       \
	KIND(WALL, "wall", switch, NULL, "all of each thread's time, on and off the CPU",                              \
	     "Wall time", "CPU clock and context switches", MICROSECONDS, "wall", "nanoseconds")                       \
                                                                                                                       \
	KIND(WAKERS, "wakers", switch, NULL, "blocked time, with the stack that ended the wait",                       \
	     "Blocked time by waker", "wake-ups", MICROSECONDS, "wakers", "nanoseconds")                               \
                                                                                                                       \
	KIND(LOCKS, "locks", switch, NULL, "time spent waiting for a lock",                                            \
	     "Lock waits", "lock waits", MICROSECONDS, "delay", "nanoseconds")                                         \
	SOURCE(KERNEL_LOCK, LOCKS, "on_contention_", 100 * NS_PER_US, kernel_step_us, NS_PER_US, { 0 })                \
                                                                                                                       \
	KIND(FAULTS, "faults", switch, NULL, "bytes of memory faulted in",                                             \
	     "Memory faulted in", "page faults", BYTES, "fault_space", "bytes")                                        \
	SOURCE(FAULT, FAULTS, "on_fault_", 64 * KIB, step_bytes, 1,                                                    \
	       { "on_fault_begin", EVERY("page-faults", PERF_COUNT_SW_PAGE_FAULTS) },                                  \
	       { "on_fault_end", EVERY("minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN) },                               \
	       { "on_fault_end", EVERY("major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ) })                               \
                                                                                                                       \
	KIND(ALLOC, "alloc", alloc, NULL, "bytes allocated by a target; --alloc=live keeps what is unfreed",           \
	     "Memory allocated", "allocations", BYTES, "alloc_space", "bytes")                                         \
	SOURCE(ALLOC, ALLOC, "on_allocat", 16 * KIB, step_bytes, 1, { 0 })                                             \
                                                                                                                       \
	KIND(EVENT, "event", event, "NAME", "occurrences of a perf event, such as cache-misses",                       \
	     "Events", "", OCCURRENCES, "events", "count")                                                             \
	SOURCE(EVENT, EVENT, "on_event", 1, step_samples, 1, { .program = "on_event" })                      \
                                                                                                                       \
	KIND(GOROUTINES, "goroutines", switch, NULL, "where Go's goroutines wait, in microseconds",                    \
	     "Goroutine waits", "polls", MICROSECONDS, "goroutine_wait", "nanoseconds")
/* clang-format on */

#define KINDS_SKIP(...)
#define KIND_CONSTANT(id, ...) KIND_##id,
#define KIND_WORD(id, name, ...) " " name
#define SOURCE_CONSTANT(id, ...) SOURCE_##id,
#define SCRATCH_CONSTANT(id, ...) SCRATCH_##id,

/* Each name, after a space. */
#define KIND_NAMES KINDS(KIND_WORD, KINDS_SKIP)

enum kind {
	KIND_UNKNOWN,
	KINDS(KIND_CONSTANT, KINDS_SKIP) KIND_COUNT,
};

/* The kinds that are made from SOURCE_WAIT. */
#define KINDS_OF_THREAD_WAITS (1 << KIND_OFFCPU | 1 << KIND_WALL | 1 << KIND_WAKERS | 1 << KIND_LOCKS)
