#include "pipeline/governor.h"

#include <math.h>

#include "base/clock.h"
#include "pipeline/usage.h"

/* What a stack costs in BPF, which no clock of ours sees. */
#define KERNEL_STACK_COST_NS 4000
#define MAX_THINNING 1000.0
/* Reading a file's symbols costs much, once, and taking fewer stacks would not help. So what a stack is believed to
 * cost starts at the usual figure, falls at once and rises by steps. */
#define USUAL_STACK_COST_NS 15000.0
#define MAX_STACK_COST_RISE 1.5
#define MAX_CPU_RELIEF 0.5
/* Budgets are steered to this much of themselves, since the cost is known only afterwards. */
#define AIM 0.7
#define MEMORY_ALARM 0.85
#define RELAXATION 0.8
#define LEAST_BURST_STACKS 256
#define BURSTS_IN_BUDGET 4

void governor_init(struct governor *governor, const struct options *options, const struct plan *plan,
		   struct programs *programs)
{
	*governor = (struct governor){
		.options = options,
		.plan = plan,
		.controls = programs_controls(programs),
		.cpu_thinning = 1,
		.memory_thinning = 1,
		.stack_cost_ns = USUAL_STACK_COST_NS,
	};
	governor->controls->burst_stacks = MAX(plan->stack_budget / BURSTS_IN_BUDGET, LEAST_BURST_STACKS);
	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
		governor->controls->step[source] = plan->least_steps[source];
}

static void note_steps(struct governor *governor)
{
	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
		governor->largest_steps[source] =
			MAX(governor->largest_steps[source], governor->controls->step[source]);
}

/* Steps stay multiples of the least one. */
static void adjust_step(struct governor *governor, enum stack_source source, double stacks_a_second)
{
	double least = (double)governor->plan->least_steps[source], step = (double)governor->controls->step[source];
	double thinning = MAX(governor->cpu_thinning, governor->memory_thinning);
	double load = stacks_a_second * thinning / (double)governor->plan->stack_budget;

	if (source == SOURCE_CPU || source == SOURCE_EVENT)
		step = round(thinning);
	else if (load > 1)
		step = ceil(step * load / least) * least;
	else if (load < AIM)
		step = floor(step * MAX(load / AIM, RELAXATION) / least + 1 - RELAXATION) * least;
	governor->controls->step[source] = (uint64_t)MAX(least, MIN(step, floor((double)MAX_STEP / least) * least));
}

static double thinned(double thinning, double factor)
{
	return MIN(MAX(thinning * factor, 1), MAX_THINNING);
}

static void keep_cpu_budget(struct governor *governor, const struct pipeline_status *status, uint64_t elapsed_ns)
{
	struct spending now = { .cpu_ns = usage_cpu_ns() + status->helper_cpu_ns };

	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
		now.stacks += governor->tally.stacks[source];

	struct spending before = TAKE_OR(governor->spent, now);
	double stacks = (double)(now.stacks - before.stacks);
	double spent_ns = (double)(now.cpu_ns - MIN(before.cpu_ns, now.cpu_ns)) + stacks * KERNEL_STACK_COST_NS;
	double budget_ns = (double)elapsed_ns * governor->options->max_overhead_percent / 100;
	if (!before.cpu_ns)
		return;

	if (stacks > 0)
		governor->stack_cost_ns = MIN(spent_ns / stacks, governor->stack_cost_ns * MAX_STACK_COST_RISE);
	governor->cpu_thinning = thinned(governor->cpu_thinning,
					 MAX(stacks * governor->stack_cost_ns / (budget_ns * AIM), MAX_CPU_RELIEF));
	governor->was_over_cpu |= governor->cpu_thinning > 1;
}

static bool keep_memory_budget(struct governor *governor, const struct pipeline_status *status,
			       struct programs *programs)
{
	/* The ring is mapped twice, and so is in the resident size twice as well as among the maps. */
	double used_bytes = (double)(usage_rss_bytes() + status->helper_rss_bytes + programs_map_bytes(programs)) -
			    (double)governor->plan->programs.settings.ring_bytes;
	bool is_short = used_bytes > (double)governor->options->max_memory_bytes * MEMORY_ALARM;
	bool is_pressed = is_short || TAKE_OR(governor->has_filled_window, false);

	governor->was_over_memory |= is_pressed;
	governor->memory_thinning = thinned(governor->memory_thinning, is_pressed ? 2 : RELAXATION);
	return is_short;
}

/* Returns whether memory is short. */
static bool keep_budgets(struct governor *governor, struct programs *programs, struct pipeline *pipeline,
			 uint64_t now_ns)
{
	struct pipeline_status status = pipeline_status(pipeline);
	uint64_t elapsed_ns = now_ns - TAKE_OR(governor->budgets_checked_ns, now_ns);

	if (governor->options->max_overhead_percent > 0)
		keep_cpu_budget(governor, &status, elapsed_ns);
	if (!governor->options->max_memory_bytes || !keep_memory_budget(governor, &status, programs))
		return false;
	pipeline_shed(pipeline);
	return true;
}

bool governor_tick(struct governor *governor, struct programs *programs, struct pipeline *pipeline)
{
	const struct options *options = governor->options;
	uint64_t now_ns = clock_monotonic_ns();
	struct tally before = governor->tally;
	bool is_short_of_memory = false;

	note_steps(governor);
	if (programs_read_tally(programs, &governor->tally))
		return false;
	if ((options->max_memory_bytes || options->max_overhead_percent > 0) &&
	    now_ns - governor->budgets_checked_ns >= NS_PER_SECOND / 2)
		is_short_of_memory = keep_budgets(governor, programs, pipeline, now_ns);

	uint64_t since_ns = TAKE_OR(governor->tally_ns, now_ns);
	for (enum stack_source source = 0; since_ns && source < SOURCE_WEIGHTED; source++)
		adjust_step(governor, source,
			    (double)(governor->tally.stacks[source] - before.stacks[source]) * NS_PER_SECOND /
				    (double)(now_ns - since_ns));
	return is_short_of_memory;
}

void governor_note_full_window(struct governor *governor, bool may_end)
{
	if (!governor->options->max_memory_bytes)
		return;
	governor->was_over_memory = true;
	governor->has_filled_window |= !may_end;
}

void governor_take_steps(struct governor *governor, uint64_t ret_steps[SOURCE_WEIGHTED])
{
	note_steps(governor);
	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
		ret_steps[source] = TAKE_OR(governor->largest_steps[source], 0);
}

void governor_take_notes(struct governor *governor, struct notes *into)
{
	if (governor->was_over_cpu)
		notes_add(into, "fewer stacks were taken, each standing for more, to stay under --max-overhead");
	if (governor->was_over_memory)
		notes_add(into,
			  "windows were ended early, caches dropped or fewer stacks taken, to stay under --max-memory");
	governor->was_over_cpu = governor->was_over_memory = false;
}
