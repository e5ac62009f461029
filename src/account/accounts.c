#include "account/accounts.h"

#include <string.h>

#include "account/locks.h"
#include "base/insist.h"

void accounts_init(struct accounts *accounts, struct resolver *resolver, const volatile struct controls *controls,
		   const bool kinds[KIND_COUNT], size_t max_window_bytes)
{
	*accounts = (struct accounts){
		.resolver = resolver,
		.controls = controls,
		.max_window_bytes = max_window_bytes,
		.waiters = TABLE_OF(uint32_t, struct waiter),
		.runners = TABLE_OF(uint64_t, uint64_t[2]),
	};
	memcpy(accounts->kinds, kinds, sizeof(accounts->kinds));
	live_blocks_init(&accounts->live_blocks);
}

void accounts_release(struct accounts *accounts)
{
	while (accounts->window_count)
		window_weights_free(accounts->windows[--accounts->window_count]);
	TABLE_FOREACH(struct waiter, waiter, &accounts->waiters)
		free(waiter->parked);
	table_release(&accounts->waiters);
	table_release(&accounts->runners);
	lock_names_free(TAKE(accounts->lock_names));
	live_blocks_release(&accounts->live_blocks);
	allocators_free(TAKE(accounts->allocators));
}

static struct window_weights *open_window(struct accounts *accounts, uint64_t start_ns, uint8_t slot)
{
	struct window_weights *weights;

	/* The kernel has tallied this window's weight, so it must be written whatever else is not. */
	INSIST(window_weights_new(&accounts->resolver->namers, start_ns, &weights));
	weights->slot = slot;
	weights->max_bytes = accounts->max_window_bytes;
	weights->keeps_time = !accounts->resolver->options->to_stdout;
	weights->wall_offset_ns = accounts->controls->wall_offset_ns;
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

void accounts_drop_oldest(struct accounts *accounts)
{
	sleepers_carry_over(accounts);
	live_blocks_carry_over(&accounts->live_blocks, accounts->resolver, accounts->windows[0], accounts->windows[1]);
	lock_names_free(TAKE(accounts->lock_names));
	window_weights_free(accounts->windows[0]);
	for (size_t i = 1; i < accounts->window_count; i++)
		accounts->windows[i - 1] = accounts->windows[i];
	accounts->window_count--;
}

struct trace accounts_trace(struct accounts *accounts, struct window_weights *weights, const struct stack_view *view,
			    const struct unwind_stack *stack)
{
	return window_weights_bytes(weights) < weights->max_bytes
		       ? resolver_trace(accounts->resolver, weights->stacks, view, stack)
		       : TRACE_LOST;
}

struct trace accounts_trace_waker(struct accounts *accounts, struct window_weights *weights,
				  const struct stack_view *view, const struct unwind_stack *stack)
{
	return window_weights_bytes(weights) < weights->max_bytes
		       ? resolver_trace_waker(accounts->resolver, weights->stacks, view, stack)
		       : TRACE_LOST;
}

static void charge_weight(struct accounts *accounts, struct window_weights *weights, const struct stack_view *view,
			  const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;
	struct trace trace = accounts_trace(accounts, weights, view, stack);
	struct charge charge = {
		.kind = source_info(record->origin.source)->kind,
		.origin = &record->origin,
		.trace = &trace,
		.lock = lock_name(&accounts->lock_names, accounts->resolver, record),
		.stacks = MAX(record->samples, 1),
	};

	if (charge.kind == KIND_ALLOC && accounts->resolver->settings->live_allocations)
		live_blocks_note_call(&accounts->live_blocks, weights, record, &trace);
	else if (accounts->kinds[charge.kind])
		window_weights_charge(weights, &charge, record->time_ns, record->weight);

	if (record->origin.source == SOURCE_CPU && accounts->kinds[KIND_WALL]) {
		charge.kind = KIND_WALL;
		charge.is_sample_count = true;
		window_weights_charge(weights, &charge, record->time_ns, record->weight);
	}
}

void accounts_charge(struct accounts *accounts, const struct stack_view *view, const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;
	struct window_weights *weights = accounts_window(accounts, record->window_start_ns, record->window_slot);
	enum stack_source source = record->origin.source;

	if (source == SOURCE_WAIT)
		waits_charge(accounts, weights, view, stack);
	else if (source == SOURCE_WAKER)
		waits_hold_waker(accounts, weights, view, stack);
	else if (source == SOURCE_PARKED)
		waits_park(accounts, view, stack);
	else if (source == SOURCE_EXITED)
		sleepers_charge_running(accounts, record);
	else if (source < SOURCE_WEIGHTED)
		charge_weight(accounts, weights, view, stack);
}
