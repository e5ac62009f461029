#include "account/accounts.h"

#include <string.h>

#include "base/reserve.h"

/* Events may take this part of what the rest of a window may. */
#define EVENTS_SHARE 4

void accounts_init(struct accounts *accounts, const struct accounts_settings *settings)
{
	*accounts = (struct accounts){
		.settings = settings->recording,
		.controls = settings->controls,
		.namers = settings->namers,
		.max_window_bytes = settings->max_window_bytes,
		.keeps_time = settings->keeps_time,
		.waiters = TABLE_OF(uint32_t, struct waiter),
		.runners = TABLE_OF(uint64_t, uint64_t[2]),
	};
	memcpy(accounts->kinds, settings->kinds, sizeof(accounts->kinds));
	live_blocks_init(&accounts->live_blocks);
}

void accounts_release(struct accounts *accounts)
{
	while (accounts->window_count)
		window_weights_free(accounts->windows[--accounts->window_count]);
	table_release(&accounts->waiters);
	table_release(&accounts->runners);
	live_blocks_release(&accounts->live_blocks);
}

static struct window_weights *open_window(struct accounts *accounts, uint64_t start_ns, uint8_t slot)
{
	struct window_weights *weights;

	/* The kernel has tallied this window's weight, so it must be written whatever else is not. */
	WITH_RESERVE(window_weights_new(accounts->namers, start_ns, &weights));
	weights->slot = slot;
	weights->max_bytes = accounts->max_window_bytes;
	weights->keeps_time = accounts->keeps_time;
	weights->keeps_running = accounts->settings->cpu_clocks;
	weights->wall_offset_ns = accounts->controls->wall_offset_ns;
	if (accounts->settings->events)
		window_events_init(&weights->events, accounts->max_window_bytes / EVENTS_SHARE);
	if (accounts->window_count)
		accounts->windows[accounts->window_count - 1]->end_ns = start_ns;
	return accounts->windows[accounts->window_count++] = weights;
}

/* The slot decides, and the start only between windows of one slot: a cut that is moved just as it passes leaves a
 * few records with the start that it had before. */
struct window_weights *accounts_window(struct accounts *accounts, uint64_t start_ns, uint8_t slot)
{
	/* The first window may have had no record. */
	if (!accounts->window_count)
		open_window(accounts, accounts->controls->start_ns, 0);
	/* A record can be held up in the ring, behind one that a stalled CPU has not finished, until its window is
	 * gone. */
	if (start_ns < accounts->windows[0]->start_ns)
		return accounts->windows[0];

	for (size_t i = accounts->window_count; i-- > 0;)
		if (accounts->windows[i]->slot == slot && start_ns < accounts->windows[i]->end_ns)
			return accounts->windows[i];
	return accounts->window_count < MAX_OPEN_WINDOWS ? open_window(accounts, start_ns, slot)
							 : accounts->windows[MAX_OPEN_WINDOWS - 1];
}

struct window_weights *accounts_take_oldest(struct accounts *accounts)
{
	struct window_weights *oldest = accounts->windows[0];

	sleepers_carry_over(accounts);
	oldest->events.command_tid = accounts->command_tid;
	for (size_t i = 1; i < accounts->window_count; i++)
		accounts->windows[i - 1] = accounts->windows[i];
	accounts->window_count--;
	return oldest;
}

static void charge_weight(struct accounts *accounts, struct window_weights *weights, const struct stack_record *record,
			  const struct trace *trace)
{
	struct charge charge = {
		.kind = source_info(record->origin.source)->kind,
		.origin = &record->origin,
		.trace = trace,
		.stacks = MAX(record->samples, 1),
	};

	if (charge.kind == KIND_ALLOC && accounts->settings->live_allocations)
		live_blocks_note_call(&accounts->live_blocks, weights, record, trace);
	else if (accounts->kinds[charge.kind])
		window_weights_charge(weights, &charge, record->time_ns, record->weight);

	if (record->origin.source == SOURCE_CPU)
		window_events_add_sample(weights, record, trace);
	if (record->origin.source == SOURCE_CPU && (accounts->kinds[KIND_WALL] || weights->keeps_running)) {
		charge.kind = KIND_WALL;
		charge.is_sample_count = true;
		window_weights_charge(weights, &charge, record->time_ns, record->weight);
	}
}

void accounts_charge(struct accounts *accounts, struct window_weights *weights, const struct stack_record *record,
		     const struct trace *trace)
{
	enum stack_source source = record->origin.source;

	if (source == SOURCE_WAIT)
		waits_charge(accounts, weights, record, trace);
	else if (source == SOURCE_WAKER)
		waits_hold_waker(accounts, weights, record, trace);
	else if (source == SOURCE_EXITED)
		sleepers_charge_running(accounts, record);
	else if (source < SOURCE_WEIGHTED)
		charge_weight(accounts, weights, record, trace);
}

void accounts_note_event(struct accounts *accounts, const struct event_record *record)
{
	struct window_weights *weights = accounts_window(accounts, record->window_start_ns, record->window_slot);

	for (size_t i = 0; record->event_type == EVENT_RECORD_RUN_SO_FAR && i < accounts->window_count; i++)
		if (accounts->windows[i]->start_ns < record->end_ns)
			weights = accounts->windows[i];
	if (record->event_type == EVENT_RECORD_BIRTH && !((const struct thread_record *)record)->origin.tid)
		accounts->command_tid = record->tid;
	window_events_add_small(weights, record);
}
