#include "pipeline/chores.h"

#include <malloc.h>

#include "base/clock.h"
#include "pipeline/naming.h"

/* Longer than a usual window, so that what each window needs once is kept. */
#define AGEING_INTERVAL_NS (90 * NS_PER_SECOND)
/* A window's tables double as it fills, and the heap would keep their old pages until it ends. */
#define TRIM_INTERVAL_NS (5 * NS_PER_SECOND)

static void tidy(struct job *job)
{
	struct chores *chores = (struct chores *)((char *)job - offsetof(struct chores, tidying));
	bool sheds = TAKE_OR(chores->wants_shedding, false);

	if (sheds)
		resolver_shed(chores->resolver);
	else
		objects_tidy(chores->resolver->objects);

	uint64_t now_ns = clock_monotonic_ns();
	if (sheds || now_ns >= chores->next_trim_ns) {
		malloc_trim(0);
		chores->next_trim_ns = now_ns + TRIM_INTERVAL_NS;
	}
}

static void do_nothing(UNUSED struct job *job)
{
}

static void start_tidying(struct chores *chores)
{
	static const struct job_type type = { .run = tidy, .finish = do_nothing };
	const struct lane_key lane = { LANE_CHORES, 0 };

	if (lanes_length(chores->lanes, lane))
		return;
	chores->tidying = (struct job){ .type = &type };
	lanes_add(chores->lanes, lane, &chores->tidying);
}

/* Places are named from their files, so the jobs for that are queued first, and hold those files open. */
void chores_close_files(struct chores *chores, uint64_t idle_ns)
{
	struct resolver *resolver = chores->resolver;

	for (size_t i = 0; i < chores->accounts->window_count; i++)
		naming_start_new(chores->lanes, chores->accounts->windows[i]->stacks);

	uint64_t held_ns = lanes_oldest_ns(chores->lanes);
	if (idle_ns)
		modules_sweep(resolver->namers.modules, resolver->processes, idle_ns, held_ns);
	modules_trim(resolver->namers.modules, chores->max_open_files, held_ns);
	start_tidying(chores);
}

void chores_ask_to_shed(struct chores *chores)
{
	chores->wants_shedding = true;
}

void chores_do(struct chores *chores, const struct horizon *horizon)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (horizon && !chores->next_horizon_ns) {
		chores->next_horizon = *horizon;
		chores->next_horizon_ns = now_ns;
	}
	if (chores->next_horizon_ns && lanes_oldest_ns(chores->lanes) > chores->next_horizon_ns) {
		processes_prune(chores->resolver->processes, chores->next_horizon.records_ns,
				chores->next_horizon.counts_ns);
		chores->next_horizon = horizon ? *horizon : chores->next_horizon;
		chores->next_horizon_ns = horizon ? now_ns : 0;
	}
	if (now_ns >= chores->next_ageing_ns) {
		runtimes_age(chores->resolver->runtimes);
		chores->next_ageing_ns = now_ns + AGEING_INTERVAL_NS;
	}
	chores_close_files(chores, chores->wants_shedding ? now_ns - NS_PER_SECOND : 0);
}
