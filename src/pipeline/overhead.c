#include "pipeline/overhead.h"

#include "base/clock.h"

/* Measured on x86-64. The first is spent in BPF, where no clock of ours sees it. The others serve only to tell which
 * part of the measured time fewer stacks would not save. */
#define KERNEL_STACK_COST_NS 4000.0
#define CHANGE_COST_NS 2000.0
#define LISTED_THREAD_COST_NS 4000.0
/* They may be this many times too low, and the difference must not be blamed on the stacks. */
#define FIXED_COST_DOUBT 2
/* Reading a file's symbols costs much, once, and taking fewer stacks would not help. So what a stack is believed to
 * cost starts at the usual figure, falls at once and rises by steps. */
#define USUAL_STACK_COST_NS 15000.0
#define MAX_STACK_COST_RISE 2
#define MAX_THINNING 1000.0
#define MAX_RELIEF 0.5
/* Spending is steered to this part of the budget, since a cost is known only afterwards. */
#define AIM 0.8
/* Stacks get this part of the budget, whatever else takes. */
#define LEAST_FOR_STACKS 0.15
#define REPAYMENT_NS (4.0 * NS_PER_SECOND)
#define TOLERANCE 1.1

struct overhead overhead_of(double max_percent)
{
	return (struct overhead){ .max_percent = max_percent, .thinning = 1, .stack_cost_ns = USUAL_STACK_COST_NS };
}

struct costs {
	double elapsed_ns;
	double total_ns;
	double stacks;
	double unthinnable_stacks;
	double changes_ns;
	double listing_ns;
};

static struct costs costs_between(const struct spending *from, const struct spending *to)
{
	double stacks = (double)(to->stacks - from->stacks);

	return (struct costs){
		.elapsed_ns = (double)(to->time_ns - from->time_ns),
		.total_ns = (double)(to->cpu_ns - MIN(from->cpu_ns, to->cpu_ns)) + stacks * KERNEL_STACK_COST_NS,
		.stacks = stacks,
		.unthinnable_stacks = (double)(to->unthinnable_stacks - from->unthinnable_stacks),
		.changes_ns = (double)(to->changes - from->changes) * CHANGE_COST_NS,
		.listing_ns = (double)(to->listed_threads - from->listed_threads) * LISTED_THREAD_COST_NS,
	};
}

void overhead_steer(struct overhead *overhead, const struct spending *now)
{
	struct spending before = TAKE_OR(overhead->last, *now);
	if (!before.time_ns) {
		overhead->window_start = *now;
		return;
	}

	struct costs costs = costs_between(&before, now);
	double share = overhead->max_percent / 100, budget_ns = costs.elapsed_ns * share;
	double fixed_ns = MIN(costs.changes_ns + costs.listing_ns, costs.total_ns);
	double stacks_ns = costs.total_ns - fixed_ns * FIXED_COST_DOUBT;
	if (costs.stacks > 0)
		overhead->stack_cost_ns = MIN(MAX(stacks_ns / costs.stacks, KERNEL_STACK_COST_NS),
					      overhead->stack_cost_ns * MAX_STACK_COST_RISE);
	fixed_ns += costs.unthinnable_stacks * overhead->stack_cost_ns;
	overhead->debt_ns = MIN(MAX(overhead->debt_ns + costs.total_ns - budget_ns, 0), REPAYMENT_NS * share);

	double allowed_ns = budget_ns * AIM - fixed_ns - overhead->debt_ns * costs.elapsed_ns / REPAYMENT_NS;
	double wanted_ns = (costs.stacks - costs.unthinnable_stacks) * overhead->stack_cost_ns;
	double factor = MAX(wanted_ns / MAX(allowed_ns, budget_ns * LEAST_FOR_STACKS), MAX_RELIEF);
	overhead->thinning = MIN(MAX(overhead->thinning * factor, 1), MAX_THINNING);
	overhead->has_thinned |= overhead->thinning > 1;
}

static const char *largest_cause(const struct overhead *overhead, const struct costs *costs)
{
	const struct {
		double cost_ns;
		const char *text;
	} causes[] = {
		/* So any other cause is named only if it is a third of the whole. */
		{ costs->total_ns / 3, "reading files, naming stacks and writing windows; try a longer --interval" },
		{ costs->changes_ns, "following the machine's new processes and executable mappings" },
		{ costs->listing_ns, "listing the threads at the end of each window; try a longer --interval" },
		{ costs->unthinnable_stacks * overhead->stack_cost_ns,
		  "the stacks of many waiting threads; choose fewer targets, or --cpu alone" },
	};
	size_t largest = 0;

	for (size_t i = 1; i < LENGTH(causes); i++)
		largest = causes[i].cost_ns > causes[largest].cost_ns ? i : largest;
	return causes[largest].text;
}

void overhead_end_window(struct overhead *overhead, const struct spending *now, struct notes *into)
{
	struct costs costs = costs_between(&overhead->window_start, now);

	if (overhead->window_start.time_ns &&
	    costs.total_ns > costs.elapsed_ns * overhead->max_percent / 100 * TOLERANCE)
		notes_add(into, "--max-overhead was not kept: most of the time went to %s",
			  largest_cause(overhead, &costs));
	if (TAKE_OR(overhead->has_thinned, false))
		notes_add(into, "fewer stacks were taken, each standing for more, because of --max-overhead");
	overhead->window_start = *now;
}
