#include "pipeline/naming.h"

#include <string.h>

struct naming_job {
	struct job job;
	struct stack_table *stacks;
	/* NULL if nobody waits for it, or no longer. */
	size_t *open_jobs;
	size_t count;
	struct unnamed_place places[];
};

static void run(struct job *job)
{
	const struct naming_job *naming = (struct naming_job *)job;

	stack_table_name(naming->stacks, naming->places, naming->count);
}

static void stop_counting(struct job *job)
{
	size_t *open_jobs = TAKE(((struct naming_job *)job)->open_jobs);

	if (open_jobs)
		--*open_jobs;
}

static void finish(struct job *job)
{
	stop_counting(job);
	stack_table_free(((struct naming_job *)job)->stacks);
	free(job);
}

static const struct job_type naming_type = { run, stop_counting, finish };

static void add_job(struct lanes *lanes, struct stack_table *stacks, const struct unnamed_place *places, size_t count,
		    size_t *open_jobs)
{
	struct naming_job *naming = malloc(sizeof(*naming) + count * sizeof(*places));
	struct lane_key lane = { LANE_MODULE, places->where.owner };
	if (!naming)
		return;

	*naming = (struct naming_job){
		.job.type = &naming_type, .stacks = stack_table_ref(stacks), .open_jobs = open_jobs, .count = count
	};
	memcpy(naming->places, places, count * sizeof(*places));
	if (open_jobs)
		++*open_jobs;
	/* A use keeps the file open until the job has run. */
	if (places->where.type == PLACE_NATIVE)
		modules_use(stacks->namers->modules, places->where.owner);
	else
		lane = (struct lane_key){ LANE_PROCESS, stacks->place_names.items[places->place].pid };
	lanes_add(lanes, lane, &naming->job);
}

static void start(struct lanes *lanes, struct stack_table *stacks, bool is_last, size_t *open_jobs)
{
	CLEANUP(free) struct unnamed_place *places = NULL;
	size_t count = 0;

	if (stack_table_list_unnamed(stacks, is_last, &places, &count))
		return;
	for (size_t first = 0, next = 0; first < count; first = next) {
		while (next < count && places[next].where.type == places[first].where.type &&
		       places[next].where.owner == places[first].where.owner)
			next++;
		add_job(lanes, stacks, places + first, next - first, open_jobs);
	}
}

void naming_start_new(struct lanes *lanes, struct stack_table *stacks)
{
	start(lanes, stacks, false, NULL);
}

void naming_start_all(struct lanes *lanes, struct stack_table *stacks, size_t *open_jobs)
{
	start(lanes, stacks, true, open_jobs);
}
