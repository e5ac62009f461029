#include "pipeline/process_jobs.h"

struct process_job {
	struct job job;
	const struct process_jobs *jobs;
	uint32_t pid;
	uint32_t tid;
	uint64_t address;
	uint64_t time_ns;
};

static void finish(struct job *job)
{
	free(job);
}

static void add(const struct job_type *type, enum lane_type lane, struct process_job fields)
{
	struct process_job *work = malloc(sizeof(*work));
	if (!work)
		return;

	*work = fields;
	work->job = (struct job){ .type = type };
	lanes_add(fields.jobs->lanes, (struct lane_key){ lane, lane == LANE_PROCESS ? fields.pid : 0 }, &work->job);
}

static void follow_allocator(struct job *job)
{
	const struct process_job *work = (struct process_job *)job;

	allocators_follow(work->jobs->allocators, work->pid);
}

static void preload(struct job *job)
{
	static const struct job_type following = { .run = follow_allocator, .finish = finish };
	const struct process_job *work = (struct process_job *)job;

	resolver_preload(work->jobs->resolver, work->pid, work->tid, false);
	polls_prepare(work->jobs->polls, work->pid);
	if (work->jobs->allocators)
		add(&following, LANE_ALLOCATORS, *work);
}

void process_jobs_preload(const struct process_jobs *jobs, uint32_t pid, uint32_t tid)
{
	static const struct job_type type = { .run = preload, .finish = finish };

	add(&type, LANE_PROCESS, (struct process_job){ .jobs = jobs, .pid = pid, .tid = tid });
}

static void see_mapping(struct job *job)
{
	const struct process_job *work = (struct process_job *)job;

	resolver_see_mapping(work->jobs->resolver, work->pid, work->address, work->time_ns);
}

void process_jobs_see_mapping(const struct process_jobs *jobs, const struct change *change)
{
	static const struct job_type type = { .run = see_mapping, .finish = finish };

	add(&type, LANE_PROCESS,
	    (struct process_job){
		    .jobs = jobs, .pid = change->pid, .address = change->address, .time_ns = change->time_ns });
}

static void tick(struct job *job)
{
	const struct process_job *work = (struct process_job *)job;
	const struct resolver *resolver = work->jobs->resolver;
	struct process *process = processes_find(resolver->processes, work->pid, work->time_ns);

	if (!process)
		return;
	polls_charge(work->jobs->polls, process);
	runtimes_tick(resolver->runtimes, process);
}

void process_jobs_start_due(const struct process_jobs *jobs, uint64_t now_ns)
{
	static const struct job_type type = { .run = tick, .finish = finish };

	for (const struct process *process; (process = runtimes_take_due(jobs->resolver->runtimes, now_ns));)
		add(&type, LANE_PROCESS,
		    (struct process_job){ .jobs = jobs, .pid = process->pid, .time_ns = process->from_ns });
}

static void refresh_allocators(struct job *job)
{
	allocators_refresh(((struct process_job *)job)->jobs->allocators);
}

void process_jobs_refresh_allocators(const struct process_jobs *jobs)
{
	static const struct job_type type = { .run = refresh_allocators, .finish = finish };

	/* One may be running, and may have looked already at the process that has changed. */
	if (jobs->allocators && lanes_length(jobs->lanes, (struct lane_key){ LANE_ALLOCATORS, 0 }) < 2)
		add(&type, LANE_ALLOCATORS, (struct process_job){ .jobs = jobs });
}
