#include "store/time_reader.h"

#include "base/thread.h"
#include "store/window.h"

/* A window that a thread of its own is reading. */
struct slot {
	const struct reading *reading;
	uint64_t stem;
	struct window window;
	struct problem cause;
	int err;
	bool has_thread;
	pthread_t thread;
};

struct reading {
	const struct store *store;
	const struct time_selection *selection;
	struct profile_filter filter;
	struct time_use *into;
	/* The threads run ahead of the visit, through the same list. Window N has slot N modulo `threads`. */
	store_stems stems;
	size_t threads, started, taken;
	struct slot slots[TIME_READER_MAX_THREADS];
};

/* Time that is in a wall profile need not be read again from the others. */
static bool is_wanted(const struct metadata *metadata, enum kind kind, enum kind chosen)
{
	bool has_waits = metadata->kinds[KIND_OFFCPU].is_on || metadata->kinds[KIND_WAKERS].is_on;

	if (!metadata->kinds[kind].is_on || (chosen && kind != chosen && kind != KIND_WAKERS))
		return false;
	if (kind == chosen || kind == KIND_WALL || kind == KIND_GOROUTINES)
		return true;
	if (kind == KIND_WAKERS)
		return chosen != KIND_CPU;
	return !metadata->kinds[KIND_WALL].is_on &&
	       (kind == KIND_CPU || kind == KIND_OFFCPU || (kind == KIND_LOCKS && !has_waits));
}

static int read_window(const struct reading *reading, uint64_t stem, const struct metadata *metadata,
		       struct window *into, struct problem *problem)
{
	const struct store *store = reading->store;
	const struct profile_filter *filter = &reading->filter;
	enum kind chosen = reading->selection->kind;
	int err = 0;

	for (enum kind kind = KIND_CPU; !err && kind < KIND_COUNT; kind++)
		if (is_wanted(metadata, kind, chosen))
			err = store_read_profile(store, stem, metadata, kind, filter, &into->profiles[kind], problem);
	if (err || !into->profiles[KIND_OFFCPU])
		return err;

	err = store_read_running(store, stem, metadata, filter, &into->running, problem);
	if (err == -ENODATA && chosen && metadata->kinds[KIND_CPU].is_on)
		err = store_read_profile(store, stem, metadata, KIND_CPU, filter, &into->profiles[KIND_CPU], problem);
	return err == -ENODATA ? 0 : err;
}

static void *fill_slot(void *context)
{
	struct slot *slot = context;

	slot->err =
		store_read_metadata(slot->reading->store, slot->stem, &slot->window.metadata, &slot->cause)
			?: read_window(slot->reading, slot->stem, slot->window.metadata, &slot->window, &slot->cause);
	return NULL;
}

static void read_ahead(struct reading *reading)
{
	for (; reading->started < MIN(reading->stems.count, reading->taken + reading->threads); reading->started++) {
		struct slot *slot = &reading->slots[reading->started % reading->threads];
		*slot = (struct slot){ .reading = reading, .stem = reading->stems.items[reading->started] };
		slot->has_thread = reading->threads > 1 && !thread_start(&slot->thread, "read", fill_slot, slot);
		if (!slot->has_thread)
			fill_slot(slot);
	}
}

/* The caller releases its window. */
static struct slot take_oldest(struct reading *reading)
{
	struct slot *slot = &reading->slots[reading->taken++ % reading->threads];

	if (slot->has_thread)
		pthread_join(slot->thread, NULL);
	return *slot;
}

static int add_window(UNUSED const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
		      struct problem *problem)
{
	struct reading *reading = context;
	struct slot slot = { 0 };

	/* The visit passes over some. */
	do {
		window_release(&slot.window);
		read_ahead(reading);
		slot = take_oldest(reading);
	} while (slot.stem != stem);
	CLEANUP(window_release) struct window window = slot.window;
	if (slot.err)
		return problem_set(problem, slot.err, "%s", slot.cause.text);
	if (reading->threads > 1)
		read_ahead(reading);

	int err = time_use_add(reading->into, window.profiles, window.running);
	if (err && err != -ENODATA)
		return err;
	return reading->selection->after_window(metadata, reading->selection->context, problem);
}

int store_read_time_use(const struct store *store, const struct time_selection *selection, struct time_use *into,
			struct problem *problem)
{
	struct reading reading = { .store = store, .selection = selection, .filter = *selection->filter, .into = into };
	struct profile_filter *filter = &reading.filter;

	filter->detail = DETAIL_FUNCTIONS;
	filter->labels_host = false;
	reading.threads = filter->rename ? 1 : thread_usable_cpus(MIN(selection->threads, TIME_READER_MAX_THREADS));

	int err = store_list(store, filter->since_ns, filter->until_ns, &reading.stems, problem)
			  ?: store_visit_listed(store, &reading.stems, selection->kind, filter->since_ns,
						filter->until_ns, add_window, &reading, problem);
	while (reading.taken < reading.started) {
		struct slot unused = take_oldest(&reading);
		window_release(&unused.window);
	}
	free(reading.stems.items);
	return err;
}
