#include "pipeline/pipeline.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/reserve.h"
#include "pipeline/chores.h"
#include "pipeline/intake.h"
#include "pipeline/unwinders.h"

#define CHORES_INTERVAL_NS NS_PER_SECOND
/* How often a window that waits for a blocked job looks whether it has waited enough. */
#define CLOSING_PAUSE_NS (25 * NS_PER_MS)
/* No record comes later than this after the ring has been emptied. */
#define SETTLED_NS (250 * NS_PER_MS)

struct pipeline {
	struct pipeline_parts parts;
	struct turn turn;
	struct lanes *lanes;
	/* NULL if there is only one. */
	struct unwinders *unwinders;

	struct resolver *resolver;
	struct target_set targets;
	struct process_jobs jobs;
	struct intake intake;
	struct record_queue queue;
	struct accounts accounts;
	struct polls polls;
	struct closer closer;
	struct window_exporter exporter;
	struct chores chores;

	uint64_t next_chores_ns;
	/* The start of the oldest window that has not been delivered. */
	uint64_t open_since_ns;

	/* For the main thread, which never takes the turn while recording. */
	atomic_uint waiting_windows;
	atomic_bool wants_cut;
	atomic_bool is_asked_to_shed;
	atomic_uint_fast64_t helper_cpu_ns;
	atomic_uint_fast64_t helper_rss_bytes;
	atomic_uint_fast64_t change_count;
};

static bool has_outgrown_window(const struct pipeline *pipeline)
{
	const struct accounts *accounts = &pipeline->accounts;

	return accounts->window_count == 1 &&
	       window_weights_bytes(accounts->windows[0]) > accounts->max_window_bytes / 2;
}

static void do_chores(struct pipeline *pipeline, uint64_t now_ns)
{
	const struct options *options = pipeline->parts.options;
	bool is_drained = !record_queue_is_full(&pipeline->queue) && intake_take_all(&pipeline->intake);
	/* The threads that were listed at a cut are looked up as of that time. */
	uint64_t done_ns = pipeline->closer.state == CLOSING_NONE ? now_ns : pipeline->closer.request.dump.end_ns;
	struct horizon horizon = { done_ns - SETTLED_NS, pipeline->open_since_ns };

	if (is_drained)
		stack_parts_prune(&pipeline->queue.stack_parts, now_ns - SETTLED_NS);
	target_set_refresh(&pipeline->targets);
	if (atomic_exchange(&pipeline->is_asked_to_shed, false)) {
		chores_ask_to_shed(&pipeline->chores);
		cgroups_trim(pipeline->targets.cgroups);
	}
	chores_do(&pipeline->chores, is_drained ? &horizon : NULL);

	if (options->max_memory_bytes || options->max_overhead_percent > 0) {
		struct objects_usage usage = objects_usage(pipeline->resolver->objects);
		pipeline->helper_cpu_ns = usage.helper_cpu_ns;
		pipeline->helper_rss_bytes = usage.helper_rss_bytes;
	}
}

static void end_window(struct pipeline *pipeline)
{
	const struct map_dump *dump = &pipeline->closer.request.dump;

	chores_close_files(&pipeline->chores, dump->start_ns);
	pipeline->open_since_ns = dump->end_ns;
	pipeline->wants_cut = has_outgrown_window(pipeline);
	pipeline->waiting_windows--;
}

static uint64_t step(void *context)
{
	struct pipeline *pipeline = context;
	uint64_t now_ns = clock_monotonic_ns();

	record_queue_charge(&pipeline->queue);
	if (now_ns >= runtimes_next_due_ns(pipeline->resolver->runtimes) && !record_queue_is_full(&pipeline->queue))
		intake_take_all(&pipeline->intake);
	intake_take(&pipeline->intake);
	if (now_ns >= pipeline->next_chores_ns) {
		do_chores(pipeline, now_ns);
		pipeline->next_chores_ns = now_ns + CHORES_INTERVAL_NS;
	}
	/* The close of the next window may be waiting behind this one. */
	while (closing_advance(&pipeline->closer)) {
		end_window(pipeline);
		intake_take(&pipeline->intake);
	}
	if (pipeline->unwinders)
		record_queue_unwind_early(&pipeline->queue, pipeline->unwinders);
	pipeline->change_count = pipeline->resolver->change_count;
	process_jobs_start_due(&pipeline->jobs, now_ns);
	pipeline->wants_cut = has_outgrown_window(pipeline);

	uint64_t until_ns = MIN(pipeline->next_chores_ns, runtimes_next_due_ns(pipeline->resolver->runtimes));
	uint64_t pause_ns = until_ns - MIN(until_ns, now_ns);
	bool is_watchful = pipeline->closer.state != CLOSING_NONE || pipeline->intake.buffer ||
			   record_queue_is_full(&pipeline->queue);
	return is_watchful ? MIN(pause_ns, CLOSING_PAUSE_NS) : pause_ns;
}

static void await_feed(uint64_t timeout_ns, void *context)
{
	feed_wait(((struct pipeline *)context)->parts.feed, timeout_ns);
}

static bool take_in_all(void *intake)
{
	return intake_take_all(intake);
}

static void defer_mapping(const struct change *change, void *jobs)
{
	process_jobs_see_mapping(jobs, change);
}

static void connect_stages(struct pipeline *pipeline)
{
	const struct pipeline_parts *parts = &pipeline->parts;
	struct resolver *resolver = pipeline->resolver;

	accounts_init(&pipeline->accounts,
		      &(struct accounts_settings){ .recording = &parts->plan->programs.settings,
						   .controls = programs_controls(parts->programs),
						   .namers = &resolver->namers,
						   .kinds = parts->options->kinds,
						   .max_window_bytes = parts->plan->max_window_bytes,
						   .keeps_time = !parts->options->to_stdout });
	pipeline->jobs.lanes = pipeline->lanes;
	pipeline->jobs.resolver = resolver;
	pipeline->jobs.polls = &pipeline->polls;
	polls_init(&pipeline->polls, resolver, &pipeline->accounts);
	pipeline->intake = (struct intake){
		.feed = parts->feed,
		.queue = &pipeline->queue,
		.closer = &pipeline->closer,
		.targets = &pipeline->targets,
		.jobs = &pipeline->jobs,
	};
	pipeline->queue = (struct record_queue){
		.resolver = resolver,
		.accounts = &pipeline->accounts,
		.lanes = pipeline->lanes,
		.max_bytes = parts->plan->max_queued_bytes,
	};
	pipeline->closer = (struct closer){
		.turn = &pipeline->turn,
		.queue = &pipeline->queue,
		.exporter = &pipeline->exporter,
		.polls = &pipeline->polls,
		.take_in_all = take_in_all,
		.context = &pipeline->intake,
	};
	pipeline->exporter = (struct window_exporter){
		.turn = &pipeline->turn,
		.resolver = resolver,
		.queue = &pipeline->queue,
		.allocators = pipeline->jobs.allocators,
		.cgroups = pipeline->targets.cgroups,
		.deliver = parts->deliver,
		.context = parts->context,
	};
	pipeline->chores = (struct chores){
		.lanes = pipeline->lanes,
		.resolver = resolver,
		.accounts = &pipeline->accounts,
		.max_open_files = parts->plan->max_open_files,
	};
}

/* A target that ends as soon as recording begins must have been read by then. */
static void read_named_targets(struct pipeline *pipeline)
{
	const struct pipeline_parts *parts = &pipeline->parts;
	struct allocators *allocators = pipeline->jobs.allocators;

	ARRAY_FOREACH(id, parts->options->ids) {
		uint32_t pid = target_set_process_of(*id);
		resolver_preload(pipeline->resolver, pid, *id, true);
		if (allocators)
			allocators_follow(allocators, pid);
	}
	if (allocators && parts->command.pid)
		allocators_prepare_command(allocators, parts->command.pid, parts->command.program);
}

static int start(struct pipeline *pipeline, struct problem *problem)
{
	const struct pipeline_parts *parts = &pipeline->parts;
	const struct resolver_parts resolver_parts = {
		.options = parts->options,
		.plan = parts->plan,
		.programs = parts->programs,
		.sideband = feed_sideband(parts->feed),
		.keeper = parts->keeper,
		.turn = &pipeline->turn,
		.defer_mapping = defer_mapping,
		.context = &pipeline->jobs,
	};

	int err = resolver_new(&resolver_parts, &pipeline->resolver, problem)
			  ?: target_set_init(&pipeline->targets, parts->options, parts->programs, problem);
	if (err)
		return err;
	if (lanes_new(&pipeline->turn, &(struct lanes_hooks){ step, await_feed, pipeline }, &pipeline->lanes) ||
	    (parts->plan->unwinders > 1 &&
	     unwinders_new(pipeline->resolver, parts->plan->unwinders, &pipeline->unwinders)) ||
	    (parts->options->kinds[KIND_ALLOC] && allocators_new(pipeline->resolver, &pipeline->jobs.allocators)))
		return problem_set(problem, -ENOMEM, "out of memory");
	connect_stages(pipeline);
	read_named_targets(pipeline);

	err = lanes_start(pipeline->lanes);
	return err ? problem_set(problem, err, "cannot start a thread: %s; raise the limit on tasks", strerror(-err))
		   : 0;
}

int pipeline_new(const struct pipeline_parts *parts, struct pipeline **ret, struct problem *problem)
{
	struct pipeline *pipeline = calloc(1, sizeof(*pipeline));
	if (!pipeline)
		return problem_set(problem, -ENOMEM, "out of memory");

	pipeline->parts = *parts;
	turn_init(&pipeline->turn);
	turn_take(&pipeline->turn);
	int err = start(pipeline, problem);
	turn_give_up(&pipeline->turn);
	if (err) {
		pipeline_free(pipeline);
		return err;
	}
	*ret = pipeline;
	return 0;
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;

	if (pipeline->lanes) {
		turn_take(&pipeline->turn);
		lanes_ask_to_stop(pipeline->lanes);
		turn_give_up(&pipeline->turn);
		feed_wake(pipeline->parts.feed);
		lanes_join(pipeline->lanes);
	}

	turn_take(&pipeline->turn);
	lanes_free(pipeline->lanes);
	unwinders_free(pipeline->unwinders);
	intake_release(&pipeline->intake);
	record_queue_release(&pipeline->queue);
	allocators_free(pipeline->jobs.allocators);
	polls_release(&pipeline->polls);
	accounts_release(&pipeline->accounts);
	target_set_release(&pipeline->targets);
	resolver_free(pipeline->resolver);
	turn_give_up(&pipeline->turn);
	free(pipeline);
}

static void post(struct pipeline *pipeline, const struct message *message)
{
	struct message *copy;

	WITH_RESERVE(!(copy = malloc(sizeof(*copy))));
	*copy = *message;
	WITH_RESERVE(feed_post(pipeline->parts.feed, copy));
}

void pipeline_preload(struct pipeline *pipeline, struct found_thread *threads, size_t count)
{
	post(pipeline, &(struct message){ .threads = threads, .thread_count = count });
}

void pipeline_close_window(struct pipeline *pipeline, struct map_dump *dump, struct metadata *metadata)
{
	pipeline->waiting_windows++;
	post(pipeline,
	     &(struct message){ .closes_window = true, .close = { *dump, metadata, pipeline->turn.spent_ns } });
	dump->records = NULL;
}

struct pipeline_status pipeline_status(struct pipeline *pipeline)
{
	return (struct pipeline_status){ pipeline->waiting_windows, pipeline->wants_cut, pipeline->helper_cpu_ns,
					 pipeline->helper_rss_bytes, pipeline->change_count };
}

void pipeline_shed(struct pipeline *pipeline)
{
	pipeline->is_asked_to_shed = true;
}

void pipeline_take_time(struct pipeline *pipeline)
{
	pipeline->closer.is_unhurried = true;
}
