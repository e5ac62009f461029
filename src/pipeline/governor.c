#include "pipeline/governor.h"

#include <math.h>

#include "base/clock.h"
#include "base/proc.h"

#define MAX_MEMORY_THINNING 1000.0
/* A step shrinks again once its stacks take less than this part of their budget. */
#define AIM 0.7
#define MEMORY_ALARM 0.9
/* Memory that is short for any other reason than a full window is hardly helped by fewer stacks. */
#define MAX_THINNING_WHEN_SHORT 4.0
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
		.overhead = overhead_of(options->max_overhead_percent),
		.memory_thinning = 1,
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
	double thinning = MAX(governor->overhead.thinning, governor->memory_thinning);
	double load = stacks_a_second * thinning / (double)governor->plan->stack_budget;

	if (source == SOURCE_CPU || source == SOURCE_EVENT)
		step = round(thinning);
	else if (load > 1)
		step = ceil(step * load / least) * least;
	else if (load < AIM)
		step = floor(step * MAX(load / AIM, RELAXATION) / least + 1 - RELAXATION) * least;
	governor->controls->step[source] = (uint64_t)MAX(least, MIN(step, floor((double)MAX_STEP / least) * least));
}

static const struct spending *read_spending(struct governor *governor, const struct pipeline_status *status)
{
	governor->spent.time_ns = clock_monotonic_ns();
	governor->spent.cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) + status->helper_cpu_ns;
	governor->spent.changes = status->change_count;
	return &governor->spent;
}

static void count_stacks(struct governor *governor, const struct tally *before)
{
	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++) {
		uint64_t stacks = governor->tally.stacks[source] - before->stacks[source];
		governor->spent.stacks += stacks;
		if (governor->controls->step[source] + governor->plan->least_steps[source] > MAX_STEP)
			governor->spent.unthinnable_stacks += stacks;
	}
}

static bool keep_memory_budget(struct governor *governor, const struct pipeline_status *status,
			       struct programs *programs)
{
	/* The ring is mapped twice, and so is in the resident size twice as well as among the maps. */
	double used_bytes =
		(double)(proc_resident_bytes(getpid()) + status->helper_rss_bytes + programs_map_bytes(programs)) -
		(double)governor->plan->programs.settings.ring_bytes;
	bool is_short = used_bytes > (double)governor->options->max_memory_bytes * MEMORY_ALARM;
	bool has_filled_window = TAKE_OR(governor->has_filled_window, false),
	     is_pressed = is_short || has_filled_window;
	double most = has_filled_window ? MAX_MEMORY_THINNING
					: MAX(governor->memory_thinning * RELAXATION, MAX_THINNING_WHEN_SHORT);

	governor->was_over_memory |= is_pressed;
	governor->has_passed_memory |= used_bytes > (double)governor->options->max_memory_bytes;
	governor->memory_thinning = MIN(MAX(governor->memory_thinning * (is_pressed ? 2 : RELAXATION), 1), most);
	return is_short;
}

/* Returns whether memory is short. */
static bool keep_budgets(struct governor *governor, struct programs *programs, struct pipeline *pipeline,
			 uint64_t now_ns)
{
	struct pipeline_status status = pipeline_status(pipeline);

	governor->budgets_checked_ns = now_ns;
	if (governor->options->max_overhead_percent > 0)
		overhead_steer(&governor->overhead, read_spending(governor, &status));
	if (!governor->options->max_memory_bytes || !keep_memory_budget(governor, &status, programs))
		return false;
	pipeline_shed(pipeline);
	return true;
}

static uint64_t budget_used(const struct tally *tally, enum stack_source source)
{
	return tally->stacks[source] + tally->extra_stacks[source];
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
	count_stacks(governor, &before);
	if ((options->max_memory_bytes || options->max_overhead_percent > 0) &&
	    now_ns - governor->budgets_checked_ns >= NS_PER_SECOND / 2)
		is_short_of_memory = keep_budgets(governor, programs, pipeline, now_ns);

	uint64_t since_ns = TAKE_OR(governor->tally_ns, now_ns);
	for (enum stack_source source = 0; since_ns && source < SOURCE_WEIGHTED; source++)
		adjust_step(governor, source,
			    (double)(budget_used(&governor->tally, source) - budget_used(&before, source)) *
				    NS_PER_SECOND / (double)(now_ns - since_ns));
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

void governor_end_window(struct governor *governor, struct pipeline *pipeline, const struct map_dump *dump,
			 struct notes *into)
{
	if (governor->options->max_overhead_percent > 0) {
		struct pipeline_status status = pipeline_status(pipeline);
		MAP_DUMP_FOREACH(record, dump)
		{
			governor->spent.listed_threads += record->origin.source == SOURCE_LISTED;
		}
		overhead_end_window(&governor->overhead, read_spending(governor, &status), into);
	}
	if (governor->has_passed_memory)
		notes_add(into, "--max-memory was not kept at every moment; raise it, or choose fewer targets");
	if (governor->was_over_memory)
		notes_add(into,
			  "windows were ended early, caches dropped or fewer stacks taken, because of --max-memory");
	governor->was_over_memory = governor->has_passed_memory = false;
}
