#include "options/plan.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"

#define INITIAL_PID_NAMESPACE 0xeffffffc
#define CPUS_PER_SHARE 8
#define CPUS_PER_UNWINDER 128
#define USUAL_MOST_UNWINDERS 4
#define RING_BYTES_PER_SHARE (4 * MIB)
/* A browser that starts sends this much while its files are being opened. */
#define LEAST_QUEUE_BYTES (32 * MIB)
#define STACK_SLOTS_PER_CPU_PAIR 512
#define STACKS_A_SECOND_PER_SHARE 1000
#define OPEN_FILES_PER_SHARE 1024
#define LEAST_OPEN_FILES 64
#define BYTES_PER_OPEN_FILE (128 * KIB)
#define COUNTS_PER_STACK_SLOT 4
#define MAX_COUNT_SLOTS (1 << 20)
#define STACK_SLOT_BYTES (WINDOW_SLOTS * (MAX_CHAIN_FRAMES * sizeof(uint64_t) + COUNTS_PER_STACK_SLOT * 200))
#define PROCESS_SLOTS_PER_HALF_SHARE 2048
#define PROOF_SLOTS_PER_HALF_SHARE 8192
#define MOST_PROOF_SLOTS 16384
/* With the kernel's own bytes for each entry of a map. */
#define PROCESS_SLOT_BYTES (sizeof(struct process_config) + 80)
#define COPY_BYTES_PER_SECOND (256 * MIB)
#define LEDGER_BYTES_PER_SHARE (64 * MIB)
/* Of --max-memory, this much goes to code, libraries and the maps of fixed size, in the daemon and its helper. */
#define FIXED_BYTES (20 * MIB)
/* The parts of the rest that each of these may take. A window is held about five times over while it is written. */
#define RING_SHARE 16
#define MAPS_SHARE 16
#define QUEUE_SHARE 16
#define LEDGER_SHARE 10
#define WAITING_SHARE 16
#define RULE_SHARE 16
#define DWARF_SHARE 12
#define PARSER_SHARE 4
#define RUNTIMES_SHARE 8
/* A spare parser, which serves while a file holds up the first, is allowed from this budget on. */
#define SPARE_PARSER_BYTES (128 * MIB)

const char *plan_resume_hook_name(enum resume_hook hook)
{
	return options_resume_hook_names[OPTIONS_RESUME_TRACEPOINT + hook];
}

void plan_release(struct plan *plan)
{
	notes_release(&plan->notes);
}

static enum selection_mode selection_of(enum options_target target)
{
	static const enum selection_mode selections[] = {
		[OPTIONS_TARGET_HOST] = SELECT_ALL,
		[OPTIONS_TARGET_PID] = SELECT_PROCESSES,
		[OPTIONS_TARGET_TID] = SELECT_THREADS,
		[OPTIONS_TARGET_CGROUP] = SELECT_CGROUPS,
		[OPTIONS_TARGET_COMMAND] = SELECT_DESCENDANTS,
		[OPTIONS_TARGET_UNIT] = SELECT_CGROUPS,
		[OPTIONS_TARGET_CONTAINER] = SELECT_CGROUPS,
		[OPTIONS_TARGET_POD] = SELECT_CGROUPS,
	};
	return selections[target];
}

static uint32_t states_of(unsigned chosen)
{
	return (chosen & OPTIONS_STATE_SLEEPING ? 1 << STATE_SLEEPING : 0) |
	       (chosen & OPTIONS_STATE_UNINTERRUPTIBLE ? 1 << STATE_UNINTERRUPTIBLE : 0) |
	       (chosen & OPTIONS_STATE_STOPPED ? 1 << STATE_STOPPED : 0) |
	       (chosen & OPTIONS_STATE_RUNNABLE ? 1 << STATE_RUNNABLE : 0);
}

static void choose_sources(const struct options *options, const struct features *features, struct plan *plan)
{
	const bool *kinds = options->kinds;
	bool *sources = plan->programs.sources;

	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++) {
		sources[source] = kinds[source_info(source)->kind];
		plan->least_steps[source] = source_info(source)->least_step;
	}

	sources[SOURCE_CPU] |= kinds[KIND_WALL] || options_keep_running(options);
	sources[SOURCE_WAIT] = options_record_waits(options);
	sources[SOURCE_KERNEL_LOCK] &= features->has_contention_hooks;
	if (kinds[KIND_LOCKS] && !features->has_contention_hooks)
		notes_add(
			&plan->notes,
			"this kernel has no contention tracepoints, so only futexes are shown as locks; Linux 5.19 has them");

	plan->least_steps[SOURCE_WAIT] = options->offcpu_step_ns / NS_PER_US * NS_PER_US;
}

static struct settings settings_of(const struct options *options)
{
	return (struct settings){
		.min_wait_ns = options->min_block_ns,
		.max_wait_ns = options->max_block_ns,
		.copy_bytes_per_second = COPY_BYTES_PER_SECOND,
		.page_bytes = sysconf(_SC_PAGESIZE),
		.states = states_of(options->states),
		.only_cpu = (int32_t)options->only_cpu,
		.selection = selection_of(options->target),
		.user_threads = !options->kernel_threads_only,
		.kernel_threads = !options->user_threads_only,
		.include_idle = options->include_idle,
		.user_stacks = !options->kernel_stacks_only,
		.kernel_stacks = !options->user_stacks_only,
		.copy_slots = options->unwind == OPTIONS_UNWIND_FP ? 0 : UINT32_MAX,
		.walkers = options->unwind == OPTIONS_UNWIND_FP || options->kernel_stacks_only ? 0 : UINT32_MAX,
		.cmdline_slots = options->cmdline ? ~(1u << SCRATCH_WAKER) : 0,
		.own_pid = getpid(),
		.children = options->children && options->target == OPTIONS_TARGET_PID,
		.cpu_clocks = options_keep_running(options),
		.count_proven = options->unwind == OPTIONS_UNWIND_AUTO,
		.on_cpu_time = options->kinds[KIND_WALL],
		.events = options->events && !options->to_stdout,
		.thread_events = options->events && !options->to_stdout && options_record_waits(options),
		.wakers = options->kinds[KIND_WAKERS],
		.locks = options->kinds[KIND_LOCKS],
		.locks_only = options->kinds[KIND_LOCKS] && !options->kinds[KIND_OFFCPU] &&
			      !options->kinds[KIND_WALL] && !options->kinds[KIND_WAKERS],
		.allocations = options->alloc != OPTIONS_ALLOC_OFF,
		.live_allocations = options->alloc == OPTIONS_ALLOC_LIVE,
	};
}

static int choose_hooks(const struct options *options, const struct features *features, struct plan *plan,
			struct problem *problem)
{
	struct programs_plan *programs = &plan->programs;

	programs->has_uprobe_links = features->has_uprobe_links;
	programs->resume_symbol = features->resume_symbol;
	if (options->resume_hook == OPTIONS_RESUME_AUTO)
		while (programs->resume_hook < RESUME_NONE && !features->has_resume_hook[programs->resume_hook])
			programs->resume_hook++;
	else
		programs->resume_hook = (enum resume_hook)(options->resume_hook - OPTIONS_RESUME_TRACEPOINT);
	if (!programs->sources[SOURCE_WAIT])
		return 0;

	if (programs->resume_hook == RESUME_KPROBE && features->are_kprobes_forbidden)
		return features_explain_perf_error(-EACCES, "attach a kprobe", problem);
	if (programs->resume_hook < RESUME_NONE && !features->has_resume_hook[programs->resume_hook])
		return problem_set(problem, -EOPNOTSUPP,
				   "this kernel does not offer --resume-hook %s; leave the option out, or "
				   "see which it has with --check",
				   plan_resume_hook_name(programs->resume_hook));
	if (options->wake_hook == OPTIONS_WAKE_SCHED_INFO && !features->has_sched_info)
		return problem_set(problem, -EOPNOTSUPP,
				   "this kernel does not offer --wake-hook sched-info; leave the option out");
	if (programs->resume_hook == RESUME_NONE && options->resume_hook == OPTIONS_RESUME_AUTO)
		notes_add(
			&plan->notes,
			"this kernel has no resume hook, so a stack is taken at every switch, at several times the cost; "
			"one built with CONFIG_KPROBES has one");

	programs->settings.has_queue_clock = features->has_sched_info;
	programs->settings.has_resume_hook = programs->resume_hook != RESUME_NONE;
	/* The run-queue delay is brought up to date only after the switch. */
	programs->settings.has_waking_hook = options->kinds[KIND_WAKERS] ||
					     options->wake_hook == OPTIONS_WAKE_TRACEPOINT ||
					     !features->has_sched_info || programs->resume_hook == RESUME_NONE;
	return 0;
}

static void guard_against_freeze(const struct options *options, const struct features *features, struct plan *plan)
{
	struct settings *settings = &plan->programs.settings;
	/* These two never run in an interrupt or under a lock of the kernel's memory allocator. */
	const uint32_t safe_slots = 1 << SCRATCH_WAIT | 1 << SCRATCH_ALLOC;

	if (!features->can_freeze || options->trust_kernel)
		return;
	settings->cmdline_slots &= safe_slots;
	if (!settings->copy_slots)
		return;
	settings->copy_slots = safe_slots;
	notes_add(
		&plan->notes,
		"this kernel can freeze when user memory is read from an interrupt, so samples use frame pointers and "
		"may be truncated; use Linux 6.1.36, 6.3.10, 6.4 or later, or --trust-kernel if yours has the fix");
}

static int choose_events(const struct options *options, struct programs_plan *programs, struct problem *problem)
{
	programs->events[SOURCE_CPU] = (struct perf_event_choice){ "cpu-clock", PERF_TYPE_SOFTWARE,
								   PERF_COUNT_SW_CPU_CLOCK, 0, options->rate_hz };
	struct perf_event_choice *counted =
		options->event ? &programs->events[SOURCE_EVENT] : &programs->events[SOURCE_CPU];

	counted->period = options->period;
	counted->rate_hz = options->period ? 0 : options->rate_hz;
	return options->event ? perf_event_find(options->event, &programs->events[SOURCE_EVENT], problem) : 0;
}

static uint64_t power_of_two_below(uint64_t number)
{
	return UINT64_C(1) << (63 - __builtin_clzll(number | 1));
}

/* Everything grows with the CPUs, in shares of eight. Maps take their memory at once, so they grow in smaller steps. */
static void choose_sizes(const struct options *options, unsigned cpu_count, struct plan *plan)
{
	uint64_t pairs = howmany(MAX(cpu_count, 1), 2);
	uint64_t half_shares = howmany(2 * pairs, CPUS_PER_SHARE / 2), shares = howmany(half_shares, 2);
	uint64_t spare_bytes = options->max_memory_bytes ? options->max_memory_bytes - FIXED_BYTES : 0;
	uint64_t budget = spare_bytes ? spare_bytes : UINT64_MAX;
	uint64_t ring_bytes = power_of_two_below(MIN(shares * RING_BYTES_PER_SHARE, budget / RING_SHARE));
	uint64_t stack_slots = MIN(pairs * STACK_SLOTS_PER_CPU_PAIR, budget / MAPS_SHARE / STACK_SLOT_BYTES);

	plan->programs.settings.ring_bytes = options->ring_bytes ? options->ring_bytes : ring_bytes;
	plan->programs.stack_slots = options->stack_storage_size ? options->stack_storage_size : stack_slots;
	plan->programs.count_slots = MIN((uint64_t)plan->programs.stack_slots * COUNTS_PER_STACK_SLOT, MAX_COUNT_SLOTS);
	plan->programs.process_slots =
		MIN(half_shares * PROCESS_SLOTS_PER_HALF_SHARE, budget / MAPS_SHARE / PROCESS_SLOT_BYTES);
	plan->programs.proof_slots = MIN(half_shares * PROOF_SLOTS_PER_HALF_SHARE, MOST_PROOF_SLOTS);
	plan->stack_budget = options->stack_budget ? options->stack_budget : shares * STACKS_A_SECOND_PER_SHARE;
	plan->unwinders = options->unwinders ?: MIN(1 + cpu_count / CPUS_PER_UNWINDER, USUAL_MOST_UNWINDERS);
	plan->max_queued_bytes =
		MIN(MAX(2 * plan->programs.settings.ring_bytes, options->ring_bytes ? 0 : LEAST_QUEUE_BYTES),
		    budget / QUEUE_SHARE);
	plan->max_window_bytes = MIN(shares * LEDGER_BYTES_PER_SHARE, budget / LEDGER_SHARE);
	plan->max_open_files = MIN(shares * OPEN_FILES_PER_SHARE, MAX(budget / BYTES_PER_OPEN_FILE, LEAST_OPEN_FILES));
	plan->max_waiting_bytes = spare_bytes / WAITING_SHARE;
	plan->max_rule_bytes = spare_bytes / RULE_SHARE;
	plan->max_parser_bytes = spare_bytes / PARSER_SHARE;
	plan->max_parsers = spare_bytes ? 1 + (options->max_memory_bytes >= SPARE_PARSER_BYTES) : 0;
	plan->max_runtime_bytes = spare_bytes / RUNTIMES_SHARE;
	plan->max_dwarf_bytes = spare_bytes / DWARF_SHARE;
}

static int find_pid_namespace(struct settings *settings, struct problem *problem)
{
	char own[sizeof("4294967295")] = "";
	struct stat status;

	if (readlink("/proc/self", own, sizeof(own) - 1) < 0 || strtol(own, NULL, 10) != getpid())
		return problem_set(problem, -ENOENT,
				   "/proc is missing or belongs to another PID namespace; mount this one's there");
	if (!stat("/proc/self/ns/pid", &status) && status.st_ino != INITIAL_PID_NAMESPACE)
		settings->pid_namespace = status.st_ino;
	return 0;
}

int plan_make(const struct options *options, const struct features *features, struct plan *ret, struct problem *problem)
{
	CLEANUP(plan_release) struct plan plan = { .programs.settings = settings_of(options) };

	choose_sources(options, features, &plan);
	choose_sizes(options, features->cpu_count, &plan);
	guard_against_freeze(options, features, &plan);
	int err = choose_events(options, &plan.programs, problem);
	if (!err)
		err = choose_hooks(options, features, &plan, problem);
	if (!err)
		err = find_pid_namespace(&plan.programs.settings, problem);
	if (!err)
		*ret = TAKE_OR(plan, (struct plan){ 0 });
	return err;
}
