#include "ebprofd/governor.h"

#include <math.h>

#include "base/clock.h"
#include "ebprofd/usage.h"
#include "store/metadata.h"

/* What a stack costs in BPF, which no clock of ours sees. */
#define KERNEL_STACK_COST_NS 4000
#define MAX_THINNING 1000.0
#define MAX_THINNING_CHANGE 8.0
/* Budgets are steered to this much of themselves, since the cost is known only afterwards. */
#define AIM 0.7
#define MEMORY_ALARM 0.85
#define RELAXATION 0.8
#define PERCENT 100.0
#define LEAST_BURST_STACKS 256
#define BURSTS_IN_BUDGET 4

void governor_init(struct governor *governor, const struct options *options, const struct plan *plan,
		   struct probes *probes)
{
	*governor = (struct governor){
		.options = options, .plan = plan, .controls = probes_controls(probes), .thinning = 1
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
	double load = stacks_a_second * governor->thinning / (double)governor->plan->stack_budget;

	if (source == SOURCE_CPU || source == SOURCE_EVENT)
		step = round(governor->thinning);
	else if (load > 1)
		step = ceil(step * load / least) * least;
	else if (load < AIM)
		step = floor(step * MAX(load / AIM, RELAXATION) / least + 1 - RELAXATION) * least;
	governor->controls->step[source] = (uint64_t)MAX(least, MIN(step, floor((double)MAX_STEP / least) * least));
}

static void thin_by(struct governor *governor, double factor)
{
	governor->thinning = MIN(MAX(governor->thinning * MIN(factor, MAX_THINNING_CHANGE), 1), MAX_THINNING);
}

/* The share of its CPU budget that recording has used since the last call. */
static double measure_cpu_load(struct governor *governor, const struct resolver_status *status, uint64_t now_ns)
{
	uint64_t cost_ns = usage_cpu_ns() + status->helper_cpu_ns;

	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
		cost_ns += governor->tally.stacks[source] * KERNEL_STACK_COST_NS;

	uint64_t before_ns = TAKE_OR(governor->cost_ns, cost_ns), spent_ns = cost_ns - MIN(before_ns, cost_ns);
	uint64_t since_ns = TAKE_OR(governor->cost_checked_ns, now_ns);
	if (!since_ns || governor->options->max_overhead_percent <= 0)
		return 0;
	return (double)spent_ns / (double)(now_ns - since_ns) * PERCENT / governor->options->max_overhead_percent;
}

static bool keep_budgets(struct governor *governor, struct probes *probes, struct resolver *resolver, uint64_t now_ns)
{
	struct resolver_status status = resolver_status(resolver);
	double load = measure_cpu_load(governor, &status, now_ns),
	       budget_bytes = (double)governor->options->max_memory_bytes;
	/* The ring is mapped twice, and so is in the resident size twice as well as among the maps. */
	double used_bytes = (double)(usage_rss_bytes() + status.helper_rss_bytes + probes_map_bytes(probes)) -
			    (double)governor->plan->probes.settings.ring_bytes;
	bool is_short_of_memory = budget_bytes > 0 && used_bytes > budget_bytes * MEMORY_ALARM;

	governor->was_over_cpu |= load > 1 || (governor->thinning > 1 && load > AIM * RELAXATION);
	governor->was_over_memory |= is_short_of_memory;
	if (is_short_of_memory)
		resolver_shed(resolver);
	thin_by(governor, MAX(MAX(load / AIM, RELAXATION), is_short_of_memory ? 2 : 0));
	return is_short_of_memory;
}

bool governor_tick(struct governor *governor, struct probes *probes, struct resolver *resolver)
{
	const struct options *options = governor->options;
	uint64_t now_ns = clock_monotonic_ns();
	struct tally before = governor->tally;
	bool is_short_of_memory = false;

	note_steps(governor);
	if (probes_read_tally(probes, &governor->tally))
		return false;
	if ((options->max_memory_bytes || options->max_overhead_percent > 0) &&
	    now_ns - governor->cost_checked_ns >= NS_PER_SECOND / 2)
		is_short_of_memory = keep_budgets(governor, probes, resolver, now_ns);

	uint64_t since_ns = TAKE_OR(governor->tally_ns, now_ns);
	for (enum stack_source source = 0; since_ns && source < SOURCE_WEIGHTED; source++)
		adjust_step(governor, source,
			    (double)(governor->tally.stacks[source] - before.stacks[source]) * NS_PER_SECOND /
				    (double)(now_ns - since_ns));
	return is_short_of_memory;
}

void governor_take_steps(struct governor *governor, uint64_t ret_steps[SOURCE_WEIGHTED])
{
	note_steps(governor);
	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
		ret_steps[source] = TAKE_OR(governor->largest_steps[source], 0);
}

void governor_take_notes(struct governor *governor, json_t *metadata)
{
	if (TAKE_OR(governor->was_over_cpu, false) && metadata)
		metadata_add_note(metadata,
				  "fewer stacks were taken, each standing for more, to stay under --max-overhead");
	if (TAKE_OR(governor->was_over_memory, false) && metadata)
		metadata_add_note(metadata, "caches were dropped and fewer stacks taken, to stay under --max-memory");
}
