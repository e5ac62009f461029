#include "options/table.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"

/* The kernel's CPU clock does not fire more often than every 10 us. */
#define MAX_RATE_HZ 100000
#define MAX_CPU_NUMBER 65535
#define MAX_STACK_BUDGET 10000000
#define MAX_STORED_STACKS (1 << 22)
#define MAX_INTERVAL_NS (24 * 3600 * NS_PER_SECOND)
#define MIN_RING_BYTES (4 * KIB)
#define MIN_MEMORY_BYTES (32 * MIB)

const char *const options_target_names[] = {
	"host", "pid", "tid", "cgroup", "command", "unit", "container", "pod", NULL
};
const char *const options_unwind_names[] = { "auto", "fp", "dwarf", NULL };
const char *const options_resume_hook_names[] = { "auto", "tracepoint", "fentry", "kprobe", "none", NULL };
const char *const options_wake_hook_names[] = { "auto", "sched-info", "tracepoint", NULL };

#define INTO(setter, field) .set = option_##setter, .offset = offsetof(struct options, field)
#define RANGE(least, most) .min = (least), .max = (most)
#define KIND_OPTION(id, name, setter, value, help, ...)                                                                \
	{ name, "", value, help, SECTION_KINDS, INTO(set_##setter, kinds[KIND_##id]), .group = GROUP_KINDS },
#define TARGET(setter, type) SECTION_TARGETS, .set = option_##setter, .constant = (type), .group = GROUP_TARGET
#define ACTION(action) SECTION_OTHER, .set = option_set_action, .constant = (action), .flag_only = true

const struct option_row option_rows[] = {
	{ "pid", "p", "PID[,PID]", "these processes, with all their threads", TARGET(add_ids, OPTIONS_TARGET_PID),
	  .repeats = true },
	{ "children", "", NULL, "with -p: also their descendants, present and future", SECTION_TARGETS,
	  INTO(set_switch, children) },
	{ "tid", "Lt", "TID[,TID]", "these threads", TARGET(add_ids, OPTIONS_TARGET_TID), .repeats = true },
	{ "cgroup", "", "PATH", "this cgroup (v2) and all below it", TARGET(set_named_target, OPTIONS_TARGET_CGROUP) },
	{ "unit", "", "NAME", "this systemd unit, across restarts", TARGET(set_named_target, OPTIONS_TARGET_UNIT) },
	{ "container", "", "ID", "this container", TARGET(set_named_target, OPTIONS_TARGET_CONTAINER) },
	{ "pod", "", "NS/NAME", "this Kubernetes pod, across restarts", TARGET(set_named_target, OPTIONS_TARGET_POD) },
	{ "user-threads-only", "u", NULL, "leave out kernel threads", SECTION_TARGETS,
	  INTO(set_switch, user_threads_only), .group = GROUP_THREADS },
	{ "kernel-threads-only", "k", NULL, "leave out user threads", SECTION_TARGETS,
	  INTO(set_switch, kernel_threads_only), .group = GROUP_THREADS },
	{ "include-idle", "I", NULL, "keep the idle task and idle kernel workers", SECTION_TARGETS,
	  INTO(set_switch, include_idle) },
	{ "only-cpu", "C", "N", "this CPU alone", SECTION_TARGETS, INTO(set_number, only_cpu),
	  RANGE(0, MAX_CPU_NUMBER) },

	{ "frequency", "F", "HZ", "samples a second on each CPU (99)", SECTION_SAMPLING, INTO(set_rate, rate_hz),
	  RANGE(1, MAX_RATE_HZ), .group = GROUP_RATE, .needs = NEEDS_SAMPLES },
	{ "count", "c", "COUNT", "one sample every COUNT events (nanoseconds, without --event)", SECTION_SAMPLING,
	  INTO(set_number, period), RANGE(1, INT64_MAX), .group = GROUP_RATE, .needs = NEEDS_SAMPLES },
	{ "duration", "", "TIME", "stop after this long; the same as SECONDS", SECTION_SAMPLING,
	  INTO(set_duration, duration_ns), RANGE(NS_PER_MS, INT64_MAX) },
	{ "delay", "", "TIME", "skip a warm-up", SECTION_SAMPLING, INTO(set_duration, delay_ns), RANGE(0, INT64_MAX) },
	{ "min-block-time", "m", "TIME", "leave out shorter waits; a bare number is microseconds", SECTION_SAMPLING,
	  INTO(set_microseconds, min_block_ns), .needs = NEEDS_WAITS },
	{ "max-block-time", "M", "TIME", "leave out longer waits; a bare number is microseconds", SECTION_SAMPLING,
	  INTO(set_microseconds, max_block_ns), .needs = NEEDS_WAITS },
	{ "state", "", "LIST",
	  "only waits that are sleeping, uninterruptible, stopped or runnable; or a bit mask: 1, 2, 4, and 0 for runnable",
	  SECTION_SAMPLING, .set = option_add_states, .needs = NEEDS_WAITS, .repeats = true },

	{ "output", "o", "DIR", "write rotating files here (./profiles)", SECTION_OUTPUT, INTO(set_path, directory),
	  .group = GROUP_OUTPUT },
	{ "folded", "f", NULL, "no files: one folded profile on stdout at the end", SECTION_OUTPUT,
	  INTO(set_switch, to_stdout), .group = GROUP_OUTPUT },
	{ "hide-idle", "", NULL, "with -f: leave out the time in which threads waited for work", SECTION_OUTPUT,
	  INTO(set_switch, hide_idle), .needs = NEEDS_WAITS },
	{ "interval", "", "TIME", "length of a window (60s)", SECTION_OUTPUT, INTO(set_duration, interval_ns),
	  RANGE(NS_PER_SECOND, MAX_INTERVAL_NS), .needs = NEEDS_FILES },
	{ "keep", "", "TIME", "delete windows older than this (7d)", SECTION_OUTPUT, INTO(set_duration, keep_ns),
	  RANGE(NS_PER_SECOND, INT64_MAX), .needs = NEEDS_FILES },
	{ "max-size", "", "BYTES", "thin, then delete, the oldest windows beyond this size (1G)", SECTION_OUTPUT,
	  INTO(set_size, max_bytes), RANGE(1, INT64_MAX), .needs = NEEDS_FILES },
	{ "thin", "", NULL, "give up detail before deleting for --max-size (on; --no-thin)", SECTION_OUTPUT,
	  INTO(set_switch, thin), .needs = NEEDS_FILES },
	{ "events", "", NULL, "keep single waits and samples with their times (on; --no-events)", SECTION_OUTPUT,
	  INTO(set_switch, events), .needs = NEEDS_FILES },
	{ "gzip", "", NULL, "write .folded.gz", SECTION_OUTPUT, INTO(set_switch, gzip), .needs = NEEDS_FILES },

	{ "group-by", "", "LIST",
	  "root frames, from labels such as process (the default), thread, unit, pod, reason and object; or none",
	  SECTION_STACKS, .set = option_add_groups, .repeats = true },
	{ "cmdline", "", NULL, "label samples with the command line (on for -p and a COMMAND)", SECTION_STACKS,
	  INTO(set_switch, cmdline) },
	{ "objects", "", NULL, "label waits with their file, peer, lock or child (on; --no-objects)", SECTION_STACKS,
	  INTO(set_switch, objects), .needs = NEEDS_WAITS },
	{ "unwind", "", "auto|fp|dwarf", "how user stacks are walked (auto)", SECTION_STACKS, INTO(set_choice, unwind),
	  .choices = options_unwind_names },
	{ "user-stacks-only", "U", NULL, "no kernel frames", SECTION_STACKS, INTO(set_switch, user_stacks_only),
	  .group = GROUP_STACKS },
	{ "kernel-stacks-only", "K", NULL, "no user frames", SECTION_STACKS, INTO(set_switch, kernel_stacks_only),
	  .group = GROUP_STACKS },
	{ "delimited", "d", NULL, "a - frame between user and kernel frames", SECTION_STACKS,
	  INTO(set_switch, delimited) },
	{ "annotations", "a", NULL, "accepted; kernel frames always end in _[k]", SECTION_STACKS, .set = NULL },
	{ "lines", "", NULL, "add file and line to names", SECTION_STACKS, INTO(set_switch, lines) },
	{ "debug-dir", "", "DIR", "look for debug files here too; may repeat", SECTION_STACKS,
	  INTO(add_path, debug_directories), .repeats = true },
	{ "jvm-maps", "", NULL, "ask each JVM for a map of its compiled code", SECTION_STACKS,
	  INTO(set_switch, jvm_maps) },

	{ "max-memory", "", "BYTES", "evict caches and sample less to stay under this", SECTION_TUNING,
	  INTO(set_size, max_memory_bytes), RANGE(MIN_MEMORY_BYTES, INT64_MAX) },
	{ "max-overhead", "", "PERCENT", "sample less to stay under this share of the CPU", SECTION_TUNING,
	  INTO(set_percent, max_overhead_percent) },
	{ "offcpu-step", "", "TIME", "waits this long are exact, and shorter ones sampled (1ms)", SECTION_TUNING,
	  INTO(set_duration, offcpu_step_ns), RANGE(NS_PER_US, NS_PER_SECOND), .needs = NEEDS_WAITS },
	{ "running", "", NULL, "with --offcpu alone, take CPU samples too, for explain (on; --no-running)",
	  SECTION_TUNING, INTO(set_switch, running), .needs = NEEDS_WAITS },
	{ "stack-budget", "", "N", "a kind's stacks a second before its step grows (0: by CPU count)", SECTION_TUNING,
	  INTO(set_number, stack_budget), RANGE(0, MAX_STACK_BUDGET) },
	{ "unwinders", "", "N", "threads that unwind a backlog of stacks (0: by CPU count)", SECTION_TUNING,
	  INTO(set_number, unwinders), RANGE(0, MAX_UNWINDERS) },
	{ "stack-storage-size", "", "N", "distinct stacks that the kernel's maps hold", SECTION_TUNING,
	  INTO(set_number, stack_storage_size), RANGE(1, MAX_STORED_STACKS) },
	{ "ring-size", "", "BYTES", "size of the ring for copied stacks (by CPU count)", SECTION_TUNING,
	  INTO(set_ring_size, ring_bytes), RANGE(MIN_RING_BYTES, GIB) },
	{ "resume-hook", "", "HOOK", "where a wait's stack is taken: auto, tracepoint, fentry, kprobe or none",
	  SECTION_TUNING, INTO(set_choice, resume_hook), .choices = options_resume_hook_names },
	{ "wake-hook", "", "HOOK", "how a wake-up is timed: auto, sched-info or tracepoint", SECTION_TUNING,
	  INTO(set_choice, wake_hook), .choices = options_wake_hook_names },
	{ "trust-kernel", "", NULL, "copy stacks even on a kernel version known to freeze on it", SECTION_TUNING,
	  INTO(set_switch, trust_kernel) },
	{ "name-kernel", "", NULL, "name kernel frames even where kernel.kptr_restrict hides their addresses",
	  SECTION_TUNING, INTO(set_switch, name_kernel) },
	{ "cgroup-root", "", "DIR", "where the host's cgroup v2 tree is mounted", SECTION_TUNING,
	  INTO(set_path, cgroup_root) },
	{ "log-root", "", "DIR", "where the node's /var/log is, for the names of pods", SECTION_TUNING,
	  INTO(set_path, log_root) },

	{ "config", "", "FILE", "read `key = value` lines, with the long options as keys; flags win", SECTION_OTHER,
	  INTO(set_path, config_path), .flag_only = true },
	{ "check", "", NULL, "say what this host supports, and how to fix what it lacks", ACTION(OPTIONS_CHECK) },
	{ "verbose", "v", NULL, "say more on stderr", SECTION_OTHER, INTO(set_switch, verbose) },
	{ "help", "h", NULL, "print this text", ACTION(OPTIONS_HELP) },
	{ "version", "V", NULL, "print the version", ACTION(OPTIONS_VERSION) },

	KINDS(KIND_OPTION, KINDS_SKIP)
};
const size_t option_row_count = LENGTH(option_rows);
_Static_assert(LENGTH(option_rows) <= OPTION_MAX_ROWS, "raise OPTION_MAX_ROWS");

/* What other profilers call these. */
static const struct {
	const char *word, *name;
} other_names[] = {
	{ "rate", "frequency" },    { "hz", "frequency" },   { "dir", "output" },       { "directory", "output" },
	{ "output-dir", "output" }, { "retention", "keep" }, { "seconds", "duration" }, { "time", "duration" },
	{ "window", "interval" },   { "compress", "gzip" },  { "oncpu", "cpu" },        { "call-graph", "unwind" },
};

const struct option_row *option_by_name(const char *name)
{
	for (size_t i = 0; i < option_row_count; i++)
		if (strcmp(option_rows[i].name, name) == 0)
			return &option_rows[i];
	return NULL;
}

static struct spelling spelling_at(UNUSED const void *table, size_t index)
{
	if (index >= option_row_count)
		return (struct spelling){ 0 };

	const struct option_row *row = &option_rows[index];
	return (struct spelling){ row->name, row->letters, strlen(row->letters), row->value_name, row };
}

const struct syntax option_syntax = { spelling_at, .has_negations = true };

const char *option_suggest(const char *typed)
{
	for (size_t i = 0; i < LENGTH(other_names); i++)
		if (strcasecmp(other_names[i].word, typed) == 0)
			return other_names[i].name;
	return syntax_suggest(&option_syntax, typed);
}
