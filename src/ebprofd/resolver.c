#include "ebprofd/resolver.h"

#include <malloc.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/insist.h"
#include "base/thread.h"
#include "ebprofd/closing.h"
#include "ebprofd/selection.h"
#include "ebprofd/stack_parts.h"

#define CHORES_INTERVAL_NS NS_PER_SECOND
/* No record comes later than this after the ring has been emptied. */
#define SETTLED_NS (250 * NS_PER_MS)
#define MAX_OPEN_MODULES 512

enum message_type {
	MESSAGE_MEET,
	MESSAGE_CLOSE,
	MESSAGE_STOP,
};

struct message {
	enum message_type type;
	struct found_thread *threads;
	size_t thread_count;
	struct harvest harvest;
	json_t *metadata;
};

struct resolver {
	struct resolver_parts parts;
	struct tracer *tracer;
	struct accounts accounts;
	struct selection selection;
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

static void take_stack(struct resolver *resolver, const struct stack_record *record)
{
	struct stack_view view = stack_view_of(record);
	struct unwind_stack stack = stack_parts_join(&resolver->stack_parts, &view);

	/* Looked up now, for the cgroup may be gone when the window ends. */
	cgroups_find(resolver->selection.cgroups, record->origin.cgroup_id);
	accounts_charge(&resolver->accounts, &view, record->flags & STACK_COPIED ? &stack : NULL);
}

static void take_record(struct resolver *resolver, const void *record)
{
	enum record_type type = *(const uint8_t *)record;
	const struct block_record *block = record;

	if (type == RECORD_STACK)
		take_stack(resolver, record);
	else if (type == RECORD_STACK_PART)
		stack_parts_add(&resolver->stack_parts, record);
	else if (type == RECORD_CGROUP)
		selection_note_cgroup(&resolver->selection, record);
	else if (type == RECORD_JOINED)
		resolver->joined_ns = ((const struct joined_record *)record)->time_ns;
	else if (type == RECORD_PROGRAM_STARTED)
		allocators_follow(resolver->accounts.allocators, block->block.pid, block->tid);
	else
		live_blocks_note_block(&resolver->accounts.live_blocks, block);
}

/* Reads on to the present. False if the close of another window is in the way, or memory is short. */
static bool read_ahead(void *context)
{
	struct resolver *resolver = context;
	struct feed *feed = resolver->parts.feed;
	struct feed_item item;

	if (feed_flush(feed))
		return false;
	/* The rest of this batch, and then all that has been queued since it was taken. */
	for (int batch = 0; batch < 2 && feed_take_batch(feed); batch++) {
		tracer_catch_up(resolver->tracer);
		while (feed_next(feed, false, &item))
			take_record(resolver, item.record);
		if (!feed_is_batch_done(feed))
			return false;
	}
	return true;
}

/* A little at a time, so that reading debug files does not all fall at a window's end. */
static void name_new_places(struct resolver *resolver)
{
	for (size_t i = 0; i < resolver->accounts.ledger_count; i++)
		book_name_native(resolver->accounts.ledgers[i]->book);
}

static void sweep_modules(struct resolver *resolver)
{
	name_new_places(resolver);
	modules_sweep(resolver->tracer->namers.modules, resolver->tracer->processes);
}

static void close_window(struct resolver *resolver, struct message *message)
{
	struct window window = { .metadata = message->metadata };

	closing_run(&resolver->closer, &message->harvest, &window);
	if (window.metadata)
		resolver->parts.deliver(&window, resolver->parts.context);
	window_release(&window);
	resolver->open_since_ns = message->harvest.end_ns;
	resolver->wants_cut = false;
	resolver->waiting_windows--;
}

static void meet(struct resolver *resolver, uint32_t pid, uint32_t tid, bool opens_files)
{
	tracer_meet(resolver->tracer, pid, tid, opens_files);
	if (resolver->accounts.allocators)
		allocators_follow(resolver->accounts.allocators, pid, tid);
}

static void meet_all(struct resolver *resolver, struct found_thread *threads, size_t count)
{
	for (size_t i = 0; i < count; i++)
		meet(resolver, threads[i].pid, threads[i].tid, false);
	free(threads);
}

static void meet_joiners(struct resolver *resolver)
{
	struct found_thread *threads = NULL;
	size_t count = 0;

	if (resolver->joined_ns)
		probes_find_threads(resolver->parts.probes, TAKE_OR(resolver->joined_ns, 0), &threads, &count);
	meet_all(resolver, threads, count);
}

/* Returns whether to go on. */
static bool take_message(struct resolver *resolver, struct message *message)
{
	enum message_type type = message->type;

	meet_all(resolver, message->threads, message->thread_count);
	if (type == MESSAGE_CLOSE)
		close_window(resolver, message);
	free(message->harvest.records);
	free(message);
	if (type == MESSAGE_CLOSE) {
		sweep_modules(resolver);
		malloc_trim(0);
	}
	return type != MESSAGE_STOP;
}

/* Every record from before drained_ns has been dealt with. */
static void do_chores(struct resolver *resolver, uint64_t drained_ns)
{
	struct tracer *tracer = resolver->tracer;
	bool sheds = atomic_exchange(&resolver->is_asked_to_shed, false);

	processes_prune(tracer->processes, drained_ns - SETTLED_NS, resolver->open_since_ns);
	stack_parts_prune(&resolver->stack_parts, drained_ns - SETTLED_NS);
	selection_refresh(&resolver->selection);
	name_new_places(resolver);
	if (sheds || modules_count(tracer->namers.modules) > MAX_OPEN_MODULES)
		sweep_modules(resolver);
	if (sheds) {
		tracer_shed(tracer);
		cgroups_trim(resolver->selection.cgroups);
		malloc_trim(0);
	}

	/* Asking wakes the helper, and only the budgets need the answer. */
	if (!tracer->options->max_memory_bytes && tracer->options->max_overhead_percent <= 0)
		return;
	struct objects_usage usage = objects_usage(tracer->objects);
	resolver->helper_cpu_ns = usage.helper_cpu_ns;
	resolver->helper_rss_bytes = usage.helper_rss_bytes;
}

static bool has_outgrown_window(const struct accounts *accounts)
{
	return accounts->ledger_count == 1 && ledger_bytes(accounts->ledgers[0]) > accounts->max_ledger_bytes / 2;
}

static void *resolve(void *argument)
{
	struct resolver *resolver = argument;
	struct feed *feed = resolver->parts.feed;
	struct feed_item item;

	for (;;) {
		uint64_t idle_ns = runtimes_tick(resolver->tracer->runtimes);
		feed_wait(feed, MIN(idle_ns, CHORES_INTERVAL_NS));
		uint64_t now_ns = clock_monotonic_ns();
		bool has_chores = now_ns >= resolver->next_chores_ns && feed_is_batch_done(feed) && !feed_flush(feed);
		feed_take_batch(feed);

		/* The history may run ahead of the samples, but never behind. */
		tracer_catch_up(resolver->tracer);
		while (feed_next(feed, true, &item)) {
			if (item.record)
				take_record(resolver, item.record);
			else if (!take_message(resolver, item.message))
				return NULL;
		}
		resolver->wants_cut = has_outgrown_window(&resolver->accounts);
		meet_joiners(resolver);
		if (resolver->accounts.allocators)
			allocators_refresh(resolver->accounts.allocators);
		if (has_chores) {
			do_chores(resolver, now_ns);
			resolver->next_chores_ns = now_ns + CHORES_INTERVAL_NS;
		}
	}
}

static int start(struct resolver *resolver, struct problem *problem)
{
	const struct resolver_parts *parts = &resolver->parts;
	const struct options *options = parts->options;

	int err =
		tracer_new(options, parts->plan, parts->probes, feed_sideband(parts->feed), &resolver->tracer, problem);
	if (err)
		return err;
	accounts_init(&resolver->accounts, resolver->tracer, probes_controls(parts->probes), options->kinds,
		      parts->plan->max_ledger_bytes);
	err = selection_init(&resolver->selection, options, parts->probes, problem);
	if (err)
		return err;
	if (options->kinds[KIND_ALLOC] && allocators_new(resolver->tracer, &resolver->accounts.allocators))
		return problem_set(problem, -ENOMEM, "out of memory");
	closing_init(&resolver->closer, &resolver->accounts, resolver->selection.cgroups, read_ahead, resolver);

	/* A target that ends as soon as recording begins must have been read by then. */
	ARRAY_FOREACH(id, options->ids)
		meet(resolver, selection_process_of(*id), *id, true);
	if (resolver->accounts.allocators && parts->command.pid)
		allocators_prepare_command(resolver->accounts.allocators, parts->command.pid, parts->command.program);

	err = thread_start(&resolver->thread, "resolver", resolve, resolver);
	resolver->has_thread = !err;
	return err ? problem_set(problem, err, "cannot start a thread: %s; raise the limit on tasks", strerror(-err))
		   : 0;
}

int resolver_new(const struct resolver_parts *parts, struct resolver **ret, struct problem *problem)
{
	struct resolver *resolver = calloc(1, sizeof(*resolver));
	if (!resolver)
		return problem_set(problem, -ENOMEM, "out of memory");

	resolver->parts = *parts;
	int err = start(resolver, problem);
	if (err) {
		resolver_free(resolver);
		return err;
	}
	*ret = resolver;
	return 0;
}

static void post(struct resolver *resolver, const struct message *message)
{
	struct message *copy;

	INSIST(!(copy = malloc(sizeof(*copy))));
	*copy = *message;
	INSIST(feed_post(resolver->parts.feed, copy));
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;

	if (resolver->has_thread) {
		post(resolver, &(struct message){ .type = MESSAGE_STOP });
		pthread_join(resolver->thread, NULL);
	}
	stack_parts_release(&resolver->stack_parts);
	accounts_release(&resolver->accounts);
	selection_release(&resolver->selection);
	tracer_free(resolver->tracer);
	free(resolver);
}

void resolver_meet(struct resolver *resolver, struct found_thread *threads, size_t count)
{
	post(resolver, &(struct message){ .type = MESSAGE_MEET, .threads = threads, .thread_count = count });
}

void resolver_close_window(struct resolver *resolver, struct harvest *harvest, json_t *metadata)
{
	resolver->waiting_windows++;
	post(resolver, &(struct message){ .type = MESSAGE_CLOSE, .harvest = *harvest, .metadata = metadata });
	harvest->records = NULL;
}

struct resolver_status resolver_status(struct resolver *resolver)
{
	return (struct resolver_status){ resolver->waiting_windows, resolver->wants_cut, resolver->helper_cpu_ns,
					 resolver->helper_rss_bytes };
}

void resolver_shed(struct resolver *resolver)
{
	resolver->is_asked_to_shed = true;
}
