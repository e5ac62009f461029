#include "pipeline/pipeline.h"

#include <malloc.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/insist.h"
#include "base/thread.h"
#include "pipeline/closing.h"
#include "pipeline/target_set.h"
#include "resolve/stack_parts.h"

#define CHORES_INTERVAL_NS NS_PER_SECOND
/* No record comes later than this after the ring has been emptied. */
#define SETTLED_NS (250 * NS_PER_MS)
#define MAX_OPEN_MODULES 512

enum message_type {
	MESSAGE_PRELOAD,
	MESSAGE_CLOSE,
	MESSAGE_STOP,
};

struct message {
	enum message_type type;
	struct found_thread *threads;
	size_t thread_count;
	struct map_dump dump;
	struct metadata *metadata;
};

struct pipeline {
	struct pipeline_parts parts;
	struct resolver *resolver;
	struct accounts accounts;
	struct allocators *allocators;
	struct target_set targets;
	struct stack_parts stack_parts;
	struct closer closer;
	uint64_t next_chores_ns;
	/* When a task last joined a target cgroup; 0 if its threads have been found since. */
	uint64_t joined_ns;
	/* The start of the oldest window that has not been closed. */
	uint64_t open_since_ns;
	pthread_t thread;
	bool has_thread;

	atomic_uint waiting_windows;
	atomic_bool wants_cut;
	atomic_bool is_asked_to_shed;
	atomic_uint_fast64_t helper_cpu_ns;
	atomic_uint_fast64_t helper_rss_bytes;
};

static void take_stack(struct pipeline *pipeline, const struct stack_record *record)
{
	struct stack_view view = stack_view_of(record);
	struct unwind_stack stack = stack_parts_join(&pipeline->stack_parts, &view);

	/* Looked up now, for the cgroup may be gone when the window ends. */
	cgroups_find(pipeline->targets.cgroups, record->origin.cgroup_id);

	struct window_weights *weights =
		accounts_window(&pipeline->accounts, record->window_start_ns, record->window_slot);
	struct trace trace = window_weights_bytes(weights) < weights->max_bytes
				     ? resolver_trace(pipeline->resolver, weights->stacks, &view,
						      record->flags & STACK_COPIED ? &stack : NULL)
				     : TRACE_LOST;
	accounts_charge(&pipeline->accounts, weights, record, &trace);
}

static void take_record(struct pipeline *pipeline, const void *record)
{
	enum record_type type = *(const uint8_t *)record;
	const struct block_record *block = record;

	if (type == RECORD_STACK)
		take_stack(pipeline, record);
	else if (type == RECORD_STACK_PART)
		stack_parts_add(&pipeline->stack_parts, record);
	else if (type == RECORD_CGROUP)
		target_set_note_cgroup(&pipeline->targets, record);
	else if (type == RECORD_JOINED)
		pipeline->joined_ns = ((const struct joined_record *)record)->time_ns;
	else if (type == RECORD_PROGRAM_STARTED)
		allocators_follow(pipeline->allocators, block->block.pid, block->tid);
	else
		live_blocks_note_block(&pipeline->accounts.live_blocks, block);
}

/* Reads on to the present. False if the close of another window is in the way, or memory is short. */
static bool read_ahead(void *context)
{
	struct pipeline *pipeline = context;
	struct feed *feed = pipeline->parts.feed;
	struct feed_item item;

	if (feed_flush(feed))
		return false;
	/* The rest of this batch, and then all that has been queued since it was taken. */
	for (int batch = 0; batch < 2 && feed_take_batch(feed); batch++) {
		resolver_catch_up(pipeline->resolver);
		while (feed_next(feed, false, &item))
			take_record(pipeline, item.record);
		if (!feed_is_batch_done(feed))
			return false;
	}
	return true;
}

/* A little at a time, so that reading debug files does not all fall at a window's end. */
static void name_new_places(struct pipeline *pipeline)
{
	for (size_t i = 0; i < pipeline->accounts.window_count; i++)
		stack_table_name_native(pipeline->accounts.windows[i]->stacks);
}

static void sweep_modules(struct pipeline *pipeline)
{
	name_new_places(pipeline);
	modules_sweep(pipeline->resolver->namers.modules, pipeline->resolver->processes);
}

static void close_window(struct pipeline *pipeline, struct message *message)
{
	struct window window = { .metadata = message->metadata };

	closing_run(&pipeline->closer, &message->dump, &window);
	if (window.metadata)
		pipeline->parts.deliver(&window, pipeline->parts.context);
	window_release(&window);
	pipeline->open_since_ns = message->dump.end_ns;
	pipeline->wants_cut = false;
	pipeline->waiting_windows--;
}

static void preload(struct pipeline *pipeline, uint32_t pid, uint32_t tid, bool opens_files)
{
	resolver_preload(pipeline->resolver, pid, tid, opens_files);
	if (pipeline->allocators)
		allocators_follow(pipeline->allocators, pid, tid);
}

static void preload_all(struct pipeline *pipeline, struct found_thread *threads, size_t count)
{
	for (size_t i = 0; i < count; i++)
		preload(pipeline, threads[i].pid, threads[i].tid, false);
	free(threads);
}

static void preload_joiners(struct pipeline *pipeline)
{
	struct found_thread *threads = NULL;
	size_t count = 0;

	if (pipeline->joined_ns)
		programs_find_threads(pipeline->parts.programs, TAKE_OR(pipeline->joined_ns, 0), &threads, &count);
	preload_all(pipeline, threads, count);
}

/* Returns whether to go on. */
static bool take_message(struct pipeline *pipeline, struct message *message)
{
	enum message_type type = message->type;

	preload_all(pipeline, message->threads, message->thread_count);
	if (type == MESSAGE_CLOSE)
		close_window(pipeline, message);
	free(message->dump.records);
	free(message);
	if (type == MESSAGE_CLOSE) {
		sweep_modules(pipeline);
		malloc_trim(0);
	}
	return type != MESSAGE_STOP;
}

/* Every record from before drained_ns has been dealt with. */
static void do_chores(struct pipeline *pipeline, uint64_t drained_ns)
{
	struct resolver *resolver = pipeline->resolver;
	bool sheds = atomic_exchange(&pipeline->is_asked_to_shed, false);

	processes_prune(resolver->processes, drained_ns - SETTLED_NS, pipeline->open_since_ns);
	stack_parts_prune(&pipeline->stack_parts, drained_ns - SETTLED_NS);
	target_set_refresh(&pipeline->targets);
	name_new_places(pipeline);
	if (sheds || modules_count(resolver->namers.modules) > MAX_OPEN_MODULES)
		sweep_modules(pipeline);
	if (sheds) {
		resolver_shed(resolver);
		cgroups_trim(pipeline->targets.cgroups);
		malloc_trim(0);
	}

	/* Asking wakes the helper, and only the budgets need the answer. */
	if (!resolver->options->max_memory_bytes && resolver->options->max_overhead_percent <= 0)
		return;
	struct objects_usage usage = objects_usage(resolver->objects);
	pipeline->helper_cpu_ns = usage.helper_cpu_ns;
	pipeline->helper_rss_bytes = usage.helper_rss_bytes;
}

static bool has_outgrown_window(const struct accounts *accounts)
{
	return accounts->window_count == 1 &&
	       window_weights_bytes(accounts->windows[0]) > accounts->max_window_bytes / 2;
}

/* Returns how long it may be until the next call. */
static uint64_t tick_runtimes(struct runtimes *runtimes)
{
	uint64_t now_ns = clock_monotonic_ns();

	for (struct process *process; (process = runtimes_take_due(runtimes, now_ns));)
		runtimes_tick(runtimes, process);
	return runtimes_next_due_ns(runtimes) - now_ns;
}

static void *resolve(void *argument)
{
	struct pipeline *pipeline = argument;
	struct feed *feed = pipeline->parts.feed;
	struct feed_item item;

	for (;;) {
		uint64_t idle_ns = tick_runtimes(pipeline->resolver->runtimes);
		feed_wait(feed, MIN(idle_ns, CHORES_INTERVAL_NS));
		uint64_t now_ns = clock_monotonic_ns();
		bool has_chores = now_ns >= pipeline->next_chores_ns && feed_is_batch_done(feed) && !feed_flush(feed);
		feed_take_batch(feed);

		/* The history may run ahead of the samples, but never behind. */
		resolver_catch_up(pipeline->resolver);
		while (feed_next(feed, true, &item)) {
			if (item.record)
				take_record(pipeline, item.record);
			else if (!take_message(pipeline, item.message))
				return NULL;
		}
		pipeline->wants_cut = has_outgrown_window(&pipeline->accounts);
		preload_joiners(pipeline);
		if (pipeline->allocators)
			allocators_refresh(pipeline->allocators);
		if (has_chores) {
			do_chores(pipeline, now_ns);
			pipeline->next_chores_ns = now_ns + CHORES_INTERVAL_NS;
		}
	}
}

static int start(struct pipeline *pipeline, struct problem *problem)
{
	const struct pipeline_parts *parts = &pipeline->parts;
	const struct options *options = parts->options;

	int err = resolver_new(options, parts->plan, parts->programs, feed_sideband(parts->feed), &pipeline->resolver,
			       problem);
	if (err)
		return err;
	accounts_init(&pipeline->accounts,
		      &(struct accounts_settings){ .recording = &parts->plan->programs.settings,
						   .controls = programs_controls(parts->programs),
						   .namers = &pipeline->resolver->namers,
						   .kinds = options->kinds,
						   .max_window_bytes = parts->plan->max_window_bytes,
						   .keeps_time = !options->to_stdout });
	err = target_set_init(&pipeline->targets, options, parts->programs, problem);
	if (err)
		return err;
	if (options->kinds[KIND_ALLOC] && allocators_new(pipeline->resolver, &pipeline->allocators))
		return problem_set(problem, -ENOMEM, "out of memory");
	pipeline->closer = (struct closer){ .accounts = &pipeline->accounts,
					    .resolver = pipeline->resolver,
					    .allocators = pipeline->allocators,
					    .cgroups = pipeline->targets.cgroups,
					    .read_ahead = read_ahead,
					    .context = pipeline };

	/* A target that ends as soon as recording begins must have been read by then. */
	ARRAY_FOREACH(id, options->ids)
		preload(pipeline, target_set_process_of(*id), *id, true);
	if (pipeline->allocators && parts->command.pid)
		allocators_prepare_command(pipeline->allocators, parts->command.pid, parts->command.program);

	err = thread_start(&pipeline->thread, "pipeline", resolve, pipeline);
	pipeline->has_thread = !err;
	return err ? problem_set(problem, err, "cannot start a thread: %s; raise the limit on tasks", strerror(-err))
		   : 0;
}

int pipeline_new(const struct pipeline_parts *parts, struct pipeline **ret, struct problem *problem)
{
	struct pipeline *pipeline = calloc(1, sizeof(*pipeline));
	if (!pipeline)
		return problem_set(problem, -ENOMEM, "out of memory");

	pipeline->parts = *parts;
	int err = start(pipeline, problem);
	if (err) {
		pipeline_free(pipeline);
		return err;
	}
	*ret = pipeline;
	return 0;
}

static void post(struct pipeline *pipeline, const struct message *message)
{
	struct message *copy;

	INSIST(!(copy = malloc(sizeof(*copy))));
	*copy = *message;
	INSIST(feed_post(pipeline->parts.feed, copy));
}

void pipeline_free(struct pipeline *pipeline)
{
	if (!pipeline)
		return;

	if (pipeline->has_thread) {
		post(pipeline, &(struct message){ .type = MESSAGE_STOP });
		pthread_join(pipeline->thread, NULL);
	}
	stack_parts_release(&pipeline->stack_parts);
	allocators_free(pipeline->allocators);
	accounts_release(&pipeline->accounts);
	target_set_release(&pipeline->targets);
	resolver_free(pipeline->resolver);
	free(pipeline);
}

void pipeline_preload(struct pipeline *pipeline, struct found_thread *threads, size_t count)
{
	post(pipeline, &(struct message){ .type = MESSAGE_PRELOAD, .threads = threads, .thread_count = count });
}

void pipeline_close_window(struct pipeline *pipeline, struct map_dump *dump, struct metadata *metadata)
{
	pipeline->waiting_windows++;
	post(pipeline, &(struct message){ .type = MESSAGE_CLOSE, .dump = *dump, .metadata = metadata });
	dump->records = NULL;
}

struct pipeline_status pipeline_status(struct pipeline *pipeline)
{
	return (struct pipeline_status){ pipeline->waiting_windows, pipeline->wants_cut, pipeline->helper_cpu_ns,
					 pipeline->helper_rss_bytes };
}

void pipeline_shed(struct pipeline *pipeline)
{
	pipeline->is_asked_to_shed = true;
}
