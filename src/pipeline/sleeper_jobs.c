#include "pipeline/sleeper_jobs.h"

#include <string.h>

struct sleeper_job {
	struct job job;
	struct record_queue *queue;
	struct record_buffer *buffer;
	size_t *open_jobs;
	size_t done;
	size_t count;
	const struct stack_record *records[];
};

static bool hold(const struct stack_record *record, const struct trace *trace, void *context)
{
	struct sleeper_job *sleepers = context;
	struct accounts *accounts = sleepers->queue->accounts;

	if (sleepers->job.is_given_up)
		return false;
	sleepers_hold(accounts, record, *trace);
	sleepers->done++;
	/* Those that are left when the window's memory is used up are charged as lost. */
	return window_weights_bytes(accounts->windows[0]) < accounts->windows[0]->max_bytes;
}

static void run(struct job *job)
{
	struct sleeper_job *sleepers = (struct sleeper_job *)job;
	const struct record_queue *queue = sleepers->queue;
	CLEANUP(stack_table_free) struct stack_table *stacks = stack_table_ref(queue->accounts->windows[0]->stacks);

	resolver_trace_sleepers(queue->resolver, stacks, sleepers->records, sleepers->count, hold, sleepers);
	if (!job->is_given_up)
		--*sleepers->open_jobs;
}

static void give_up(struct job *job)
{
	struct sleeper_job *sleepers = (struct sleeper_job *)job;
	struct record_queue *queue = sleepers->queue;

	for (size_t i = sleepers->done; i < sleepers->count; i++) {
		struct stack_view view = stack_view_of(sleepers->records[i]);
		sleepers_hold(queue->accounts, view.record,
			      resolver_trace_kernel(queue->resolver, queue->accounts->windows[0]->stacks, &view));
		queue->given_up++;
	}
	--*sleepers->open_jobs;
}

static void finish(struct job *job)
{
	record_buffer_unref(((struct sleeper_job *)job)->buffer);
	free(job);
}

static const struct job_type reading = { run, give_up, finish };

static void add_job(const struct sleeper_job *common, const struct stack_record *const *records, size_t count)
{
	struct sleeper_job *sleepers = malloc(sizeof(*sleepers) + count * sizeof(void *));
	if (!sleepers)
		return;

	*sleepers = *common;
	sleepers->count = count;
	memcpy(sleepers->records, records, count * sizeof(void *));
	common->buffer->references++;
	++*common->open_jobs;
	lanes_add(common->queue->lanes, (struct lane_key){ LANE_PROCESS, records[0]->origin.pid }, &sleepers->job);
}

void sleeper_jobs_start(struct record_queue *queue, const struct map_dump *dump, struct record_buffer *buffer,
			size_t *open_jobs)
{
	const struct sleeper_job common = {
		.job.type = &reading, .queue = queue, .buffer = buffer, .open_jobs = open_jobs
	};
	ARRAY(const struct stack_record *) wanted = { 0 };

	MAP_DUMP_FOREACH(record, dump)
	{
		switch_outs_renew(&queue->resolver->switch_outs, record->origin.tid, record->time_ns);
		if (sleepers_needs_trace(queue->accounts, record, dump->end_ns) && ARRAY_PUSH(wanted, record))
			break;
	}
	for (size_t first = 0, next = 0; first < wanted.count; first = next) {
		while (next < wanted.count && wanted.items[next]->origin.pid == wanted.items[first]->origin.pid)
			next++;
		add_job(&common, wanted.items + first, next - first);
	}
	free(wanted.items);
}
