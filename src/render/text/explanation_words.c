#include "render/text/explanation_words.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "render/text/sheet.h"

#define LEAST_TOLD_SHARE 0.05
#define LEAST_BUSY_SHARE 0.01
#define US_PER_SECOND (NS_PER_SECOND / NS_PER_US)
#define SECONDS_PER_MINUTE 60
#define MAX_PLAIN_SECONDS 1000

/* What follows "stalled", and what leads to the object if there is one. */
static const struct {
	const char *alone;
	const char *with_object;
} phrases[REASON_COUNT] = {
	[REASON_NONE] = { "stalled", "stalled on" },
	[REASON_CPU] = { "waiting for a free cpu", "waiting for a free cpu:" },
	[REASON_THROTTLED] = { "throttled by its cgroup's CPU limit", "throttled by the CPU limit of" },
	[REASON_LOCK] = { "waiting for a lock", "waiting for the lock" },
	[REASON_DISK] = { "waiting for the disk", "waiting for the disk:" },
	[REASON_NETWORK] = { "waiting for the network", "waiting for the network:" },
	[REASON_PIPE] = { "waiting for a pipe", "waiting for a pipe:" },
	[REASON_CHILD] = { "waiting for a child process", "waiting for the child" },
	[REASON_TIMER] = { "sleeping on a timer", "sleeping on a timer:" },
	[REASON_EVENT] = { "waiting for an event", "waiting for an event:" },
	[REASON_MEMORY] = { "waiting for memory (reclaim or swap)", "waiting for memory:" },
	[REASON_GC] = { "waiting for the garbage collector (gc)", "waiting for the garbage collector:" },
	[REASON_GIL] = { "waiting for the GIL", "waiting for the GIL:" },
	[REASON_STOPPED] = { "stopped by a signal, a debugger or a freezer", "stopped:" },
	[REASON_OTHER] = { "waiting for another reason", "waiting on" },
};

const char *explanation_phrase(enum wait_reason reason, bool has_object)
{
	return has_object ? phrases[reason].with_object : phrases[reason].alone;
}

struct quantity explanation_duration(uint64_t us)
{
	uint64_t seconds = (us + US_PER_SECOND / 2) / US_PER_SECOND;

	/* "100 s" is easier to compare with "34.6 s" than "1.67 min" is. */
	if (seconds >= SECONDS_PER_MINUTE && seconds < MAX_PLAIN_SECONDS)
		return sheet_cell("%" PRIu64 " s", seconds);
	return units_duration(MIN(us, UINT64_MAX / NS_PER_US) * NS_PER_US);
}

bool explanation_is_all_idle(const struct explanation *explanation)
{
	return (double)(explanation->us[ACTIVITY_RUNNING] + explanation->us[ACTIVITY_STALLED]) <
	       LEAST_BUSY_SHARE * (double)explanation->us[ACTIVITY_IDLE];
}

static bool lacks_counts(const struct explanation *explanation)
{
	ARRAY_FOREACH(finding, explanation->busy)
		if (finding->sum.longest_us)
			return false;
	ARRAY_FOREACH(finding, explanation->idle)
		if (finding->sum.longest_us)
			return false;
	return explanation->use->kind != KIND_GOROUTINES &&
	       (explanation->us[ACTIVITY_STALLED] || explanation->us[ACTIVITY_IDLE]);
}

void explanation_list_limits(const struct explanation *explanation, const struct explanation_options *options,
			     struct notes *limits)
{
	const struct time_use *use = explanation->use;
	double idle_us = (double)explanation->us[ACTIVITY_IDLE];

	if (!use->has_waits)
		notes_add(limits, "Waits were not recorded; add --offcpu to see them.");
	if (use->kind == KIND_LOCKS || use->kind == KIND_WAKERS)
		notes_add(limits, "Waits for %s were not recorded; add --offcpu to see them.",
			  use->kind == KIND_LOCKS ? "anything but locks" : "a CPU");
	if (!use->has_running)
		notes_add(limits, "Running time is not in this input, so idle and stalled are told apart less surely.");
	if (lacks_counts(explanation))
		notes_add(limits, "This input has no objects or numbers of waits; reasons are read from its stacks.");
	if (use->lost_us)
		notes_add(limits, "%s was lost, and is in none of these figures.",
			  explanation_duration(use->lost_us).text);
	if (explanation->truncated_share >= LEAST_TOLD_SHARE)
		notes_add(limits, "%.0f%% of the busy time has a stack that is cut short.",
			  100 * explanation->truncated_share);
	if ((double)explanation->doubtful_us > LEAST_TOLD_SHARE * (double)explanation->us[ACTIVITY_STALLED])
		notes_add(limits, "%s counts as stalled only because nothing shows it idle; --idle-in overrules that.",
			  explanation_duration(explanation->doubtful_us).text);
	if (!use->has_goroutines && (double)explanation->goroutine_us > LEAST_TOLD_SHARE * idle_us)
		notes_add(limits,
			  "Go's waits are missing, since a goroutine that waits holds no thread; add --goroutines.");
	if (use->kind == KIND_GOROUTINES)
		notes_add(limits, "Waits of threads, as in system calls, were not recorded; add --offcpu to see them.");
	if ((double)explanation->event_loop_us > LEAST_TOLD_SHARE * idle_us)
		notes_add(limits, "A task that waits in an event loop holds no thread, so its wait may count as idle.");
	if (explanation->unnamed_share >= LEAST_TOLD_SHARE)
		notes_add(limits, "%.0f%% of the busy time is in code without names%s.",
			  100 * explanation->unnamed_share,
			  options->input ? "; `ebprof explain --advice` says how to get them" : "");
	if (options->notes)
		notes_copy(limits, options->notes);
}

static bool is_ended_by_a_thread(enum wait_reason reason)
{
	return reason == REASON_LOCK || reason == REASON_EVENT || reason == REASON_PIPE;
}

static const struct finding *first_finding(const struct explanation *explanation)
{
	ARRAY_FOREACH(finding, explanation->busy)
		if (!finding->is_explained_by_child)
			return finding;
	return NULL;
}

void explanation_list_commands(const struct explanation *explanation, const struct explanation_options *options,
			       struct notes *commands)
{
	const struct time_use *use = explanation->use;
	const struct finding *first = first_finding(explanation);
	bool is_running = first && first->activity == ACTIVITY_RUNNING;
	bool has_own_file = use->has_cpu_kind || use->kind == KIND_WALL;
	enum kind kind = is_running && use->has_cpu_kind ? KIND_CPU
			 : first && first->is_goroutine  ? KIND_GOROUTINES
							 : use->kind;
	const char *type = use->description.target_type, *target = use->description.target;
	bool is_pid = strcmp(type, "pid") == 0 && !target[strspn(target, "0123456789,")];

	if (options->input)
		notes_add(commands, "ebprof flame %s%s%s%s -o flame.html", options->input,
			  kind == KIND_CPU ? "" : " --kind ", kind == KIND_CPU ? "" : kind_info(kind)->name,
			  kind != KIND_CPU && first ? " --hide-idle" : "");
	if (is_running && !has_own_file && !explanation_is_all_idle(explanation))
		notes_add(commands, "ebprofd --cpu %s%s   # for a picture of the running time", is_pid ? "-p " : "...",
			  is_pid ? target : "");
	else if (first && !first->is_goroutine && is_ended_by_a_thread(first->reason) && !use->has_wakers)
		notes_add(commands, "ebprofd --offcpu --wakers %s%s   # who ends these waits", is_pid ? "-p " : "...",
			  is_pid ? target : "");
}
