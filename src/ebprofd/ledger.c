#include "ebprofd/ledger.h"

#include <string.h>

#include "base/clock.h"

#define US_PER_SECOND (NS_PER_SECOND / NS_PER_US)

struct running {
	struct origin origin;
	uint64_t microseconds;
	uint64_t samples;
	uint64_t samples_paid;
};

int ledger_new(const struct namers *namers, uint64_t start_ns, struct ledger **ret)
{
	CLEANUP(ledger_free) struct ledger *ledger = calloc(1, sizeof(*ledger));
	if (!ledger || book_new(namers, &ledger->book))
		return -ENOMEM;

	ledger->start_ns = start_ns;
	ledger->end_ns = FOREVER;
	ledger->max_bytes = SIZE_MAX;
	ledger->entries = TABLE_OF(struct entry, uint64_t);
	ledger->running = TABLE_OF(uint32_t, struct running);
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		ledger->figures[kind].blamed = TABLE_OF(uint32_t, uint64_t);
	*ret = TAKE(ledger);
	return 0;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	book_free(ledger->book);
	intern_release(&ledger->owners);
	table_release(&ledger->entries);
	table_release(&ledger->running);
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		table_release(&ledger->figures[kind].blamed);
	free(ledger);
}

size_t ledger_bytes(const struct ledger *ledger)
{
	return book_bytes(ledger->book) + intern_bytes(&ledger->owners) + table_bytes(&ledger->entries) +
	       table_bytes(&ledger->running);
}

static void count_stacks(struct kind_figures *figures, const struct charge *charge)
{
	const struct trace *trace = charge->trace;

	if (trace->is_lost || !charge->stacks)
		return;
	figures->routes[trace->route] += charge->stacks;
	figures->ends[trace->end] += charge->stacks;

	uint64_t *blamed = trace->blame == NO_PLACE ? NULL : table_insert(&figures->blamed, &trace->blame, NULL);
	if (blamed)
		*blamed += charge->stacks;
}

static bool make_entry(struct ledger *ledger, const struct charge *charge, struct entry *ret)
{
	const struct origin *origin = charge->origin;
	const struct trace *waker = charge->waker;
	struct owner owner = { origin->pid, origin->tid, origin->cgroup_id, "", "" };

	if (charge->trace->is_lost || (waker && waker->is_lost))
		return false;

	memcpy(owner.thread_name, origin->thread_name, NAME_BYTES - 1);
	memcpy(owner.process_name, origin->process_name, NAME_BYTES - 1);
	*ret = (struct entry){
		.user = charge->trace->user,
		.kernel = charge->trace->kernel,
		.lock = NO_PLACE,
		.waker_user = waker ? waker->user : BOOK_NO_STACK,
		.waker_kernel = waker ? waker->kernel : BOOK_NO_STACK,
		.waker_name = waker ? waker->name : NO_PLACE,
		.kind = charge->kind,
		.state = charge->state,
		.lock_type = charge->lock ? origin->lock_type : LOCK_NONE,
		.is_sample_count = charge->is_sample_count,
	};
	return !intern_add(&ledger->owners, &owner, sizeof(owner), &ret->owner) &&
	       (!charge->lock || !book_add_marker(ledger->book, charge->lock, &ret->lock));
}

/* `entry` is NULL if it could not be made. A full ledger still adds to the entries that it has. */
static void add_weight(struct ledger *ledger, const struct charge *charge, struct entry *entry, uint64_t second,
		       uint64_t span, uint64_t weight)
{
	uint64_t *sum = NULL;

	if (!weight)
		return;
	if (entry) {
		entry->second = ledger->keeps_time ? second : 0;
		entry->span = ledger->keeps_time ? span : 1;
		sum = ledger_bytes(ledger) < ledger->max_bytes ? table_insert(&ledger->entries, entry, NULL)
							       : table_find(&ledger->entries, entry);
	}
	if (sum)
		*sum += weight;
	else if (!charge->is_sample_count)
		ledger->figures[charge->kind].lost[LOST_MEMORY] += weight;
}

void ledger_charge(struct ledger *ledger, const struct charge *charge, uint64_t time_ns, uint64_t weight)
{
	struct entry entry;

	if (!weight)
		return;
	count_stacks(&ledger->figures[charge->kind], charge);
	add_weight(ledger, charge, make_entry(ledger, charge, &entry) ? &entry : NULL,
		   (time_ns + ledger->wall_offset_ns) / NS_PER_SECOND, 1, weight);
}

uint64_t ledger_charge_span(struct ledger *ledger, const struct charge *charge, uint64_t from_ns, uint64_t to_ns)
{
	if (to_ns / NS_PER_US <= from_ns / NS_PER_US)
		return 0;

	int64_t offset_us = ledger->wall_offset_ns / (int64_t)NS_PER_US;
	uint64_t from_us = from_ns / NS_PER_US + offset_us, to_us = to_ns / NS_PER_US + offset_us;
	uint64_t head_end_us = MIN((from_us / US_PER_SECOND + 1) * US_PER_SECOND, to_us);
	uint64_t tail_start_us = MAX(to_us / US_PER_SECOND * US_PER_SECOND, head_end_us);
	struct entry made, *entry = make_entry(ledger, charge, &made) ? &made : NULL;

	count_stacks(&ledger->figures[charge->kind], charge);
	add_weight(ledger, charge, entry, from_us / US_PER_SECOND, 1, head_end_us - from_us);
	add_weight(ledger, charge, entry, head_end_us / US_PER_SECOND, (tail_start_us - head_end_us) / US_PER_SECOND,
		   tail_start_us - head_end_us);
	add_weight(ledger, charge, entry, tail_start_us / US_PER_SECOND, 1, to_us - tail_start_us);
	return to_us - from_us;
}

void ledger_add_running(struct ledger *ledger, const struct origin *origin, uint64_t microseconds)
{
	if (!microseconds)
		return;

	struct running *running = table_insert(&ledger->running, &origin->tid, NULL);
	ledger->figures[KIND_WALL].taken += microseconds;
	if (!running) {
		ledger->figures[KIND_WALL].lost[LOST_MEMORY] += microseconds;
		return;
	}
	running->origin = *origin;
	running->microseconds += microseconds;
}

static struct running *running_of(struct ledger *ledger, const struct entry *entry)
{
	const struct owner *owner = intern_get(&ledger->owners, entry->owner);
	return table_find(&ledger->running, &owner->tid);
}

static uint64_t share_of(const struct running *running, uint64_t samples)
{
	return (unsigned __int128)running->microseconds * samples / running->samples;
}

static void charge_unsampled(struct ledger *ledger, const struct running *running)
{
	struct trace trace = { .name = NO_PLACE, .blame = NO_PLACE };
	uint32_t marker;

	trace.is_lost = book_add_marker(ledger->book, "[unsampled]", &marker) ||
			book_add_stack(ledger->book, &marker, 1, &trace.user);

	struct charge charge = { .kind = KIND_WALL, .origin = &running->origin, .trace = &trace };
	struct entry entry;
	uint64_t first = (ledger->start_ns + ledger->wall_offset_ns) / NS_PER_SECOND;
	uint64_t last = (ledger->end_ns - 1 + ledger->wall_offset_ns) / NS_PER_SECOND;
	add_weight(ledger, &charge, make_entry(ledger, &charge, &entry) ? &entry : NULL, first, last - first + 1,
		   running->microseconds);
}

void ledger_spread_running(struct ledger *ledger)
{
	TABLE_FOREACH(uint64_t, weight, &ledger->entries) {
		const struct entry *entry = table_key(&ledger->entries, weight);
		struct running *running = entry->is_sample_count ? running_of(ledger, entry) : NULL;
		if (running)
			running->samples += *weight;
	}
	TABLE_FOREACH(uint64_t, weight, &ledger->entries) {
		const struct entry *entry = table_key(&ledger->entries, weight);
		if (!entry->is_sample_count)
			continue;

		struct running *running = running_of(ledger, entry);
		uint64_t samples = TAKE_OR(*weight, 0);
		if (running) {
			*weight = share_of(running, running->samples_paid + samples) -
				  share_of(running, running->samples_paid);
			running->samples_paid += samples;
		}
	}
	TABLE_FOREACH(struct running, running, &ledger->running)
		if (!running->samples)
			charge_unsampled(ledger, running);
}

struct trace ledger_copy_trace(struct ledger *to, const struct ledger *from, const struct trace *trace)
{
	struct trace copy = *trace;

	if (to == from || trace->is_lost)
		return copy;
	if (book_copy_stack(to->book, from->book, &copy.user) || book_copy_stack(to->book, from->book, &copy.kernel) ||
	    (copy.name != NO_PLACE && book_copy_place(to->book, from->book, &copy.name)) ||
	    (copy.blame != NO_PLACE && book_copy_place(to->book, from->book, &copy.blame)))
		return TRACE_LOST;
	return copy;
}
