/* Charges a wait to each kind that is made of waits: off-CPU, wall, wakers and locks. */
#include <string.h>

#include "account/accounts.h"
#include "account/locks.h"
#include "base/clock.h"

/* A part of a wait: the time between two instants, or a weight that a sampled wait stands for. */
struct part {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t weight;
	bool is_span;
};

struct wait_context {
	struct accounts *accounts;
	struct window_weights *weights;
	const struct stack_record *record;
	struct trace trace;
	struct trace waker;
};

struct waiter *waits_waiter(struct accounts *accounts, uint32_t tid, uint64_t time_ns)
{
	struct waiter *waiter = table_insert(&accounts->waiters, &tid, NULL);

	if (waiter)
		waiter->seen_ns = MAX(waiter->seen_ns, time_ns);
	return waiter;
}

static void charge_kind(const struct wait_context *wait, struct charge charge, struct part part)
{
	const struct stack_record *record = wait->record;

	if (!wait->accounts->kinds[charge.kind])
		return;
	charge.origin = &record->origin;
	charge.trace = &wait->trace;
	if (part.is_span)
		part.weight = window_weights_charge_span(wait->weights, &charge, part.from_ns, part.to_ns);
	else
		window_weights_charge(wait->weights, &charge, record->time_ns, part.weight);

	/* The kernel tallies the off-CPU kind's weight, unless it left the sharing out to us. */
	if (charge.kind != KIND_OFFCPU || (record->flags & STACK_SPANS_CUT))
		wait->weights->figures[charge.kind].taken += part.weight;
}

static bool is_empty(struct part part)
{
	return part.is_span ? part.to_ns <= part.from_ns : !part.weight;
}

static void charge_parts(const struct wait_context *wait, struct part blocked, struct part runnable)
{
	struct accounts *accounts = wait->accounts;
	const struct stack_record *record = wait->record;
	unsigned states = accounts->resolver->settings->states;
	struct charge charge = { .state = record->origin.state, .stacks = MAX(record->samples, 1) };

	if (!is_empty(blocked) && (states & (1 << charge.state))) {
		static const enum kind kinds[] = { KIND_OFFCPU, KIND_WALL, KIND_WAKERS, KIND_LOCKS };
		for (size_t i = 0; i < LENGTH(kinds); i++) {
			struct charge own = charge;
			own.kind = kinds[i];
			own.waker = accounts->kinds[KIND_WAKERS] && (own.kind == KIND_WAKERS || own.kind == KIND_LOCKS)
					    ? &wait->waker
					    : NULL;
			own.lock = own.kind == KIND_LOCKS ? lock_name(&accounts->lock_names, accounts->resolver, record)
							  : NULL;
			if (own.lock || own.kind != KIND_LOCKS)
				charge_kind(wait, own, blocked);
		}
		charge.stacks = 0;
	}
	if (!is_empty(runnable) && (states & (1 << STATE_RUNNABLE))) {
		charge.state = STATE_RUNNABLE;
		charge.kind = KIND_OFFCPU;
		charge_kind(wait, charge, runnable);
		charge.kind = KIND_WALL;
		charge_kind(wait, charge, runnable);
	}
}

static struct trace find_waker(const struct wait_context *wait)
{
	const struct stack_record *record = wait->record;
	struct trace none = { .name = NO_PLACE, .blame = NO_PLACE };

	if (!wait->accounts->kinds[KIND_WAKERS] || record->origin.state == STATE_RUNNABLE)
		return none;

	const struct waiter *waiter = table_find(&wait->accounts->waiters, &record->origin.tid);
	if (waiter && waiter->waker.weights && waiter->waker.wait_start_ns == record->wait_start_ns)
		return window_weights_copy_trace(wait->weights, waiter->waker.weights, &waiter->waker.trace);
	none.is_lost = stack_table_add_marker(wait->weights->stacks, record->wake_ns ? "[unknown]" : "[still waiting]",
					      &none.name);
	return none;
}

void waits_charge_spanning(struct accounts *accounts, const struct stack_record *record, const struct held_trace *held,
			   uint64_t end_ns)
{
	const struct settings *settings = accounts->resolver->settings;
	struct waiter *waiter = waits_waiter(accounts, record->origin.tid, record->time_ns);
	uint64_t from_ns = MAX(record->wait_start_ns, waiter ? waiter->charged_until_ns : 0);
	uint64_t wake_ns = record->wake_ns ? record->wake_ns : FOREVER, length_ns = end_ns - record->wait_start_ns;

	if (waiter)
		waiter->charged_until_ns = MAX(waiter->charged_until_ns, end_ns);
	if (length_ns < settings->min_wait_ns || length_ns > settings->max_wait_ns)
		return;

	for (size_t i = 0; i < accounts->window_count; i++) {
		struct wait_context wait = { .accounts = accounts, .weights = accounts->windows[i], .record = record };
		uint64_t start_ns = MAX(from_ns, wait.weights->start_ns), stop_ns = MIN(end_ns, wait.weights->end_ns);
		if (start_ns >= stop_ns)
			continue;

		wait.trace = window_weights_copy_trace(wait.weights, held->weights, &held->trace);
		wait.waker = find_waker(&wait);
		charge_parts(&wait, (struct part){ start_ns, MIN(wake_ns, stop_ns), 0, true },
			     (struct part){ MAX(wake_ns, start_ns), stop_ns, 0, true });
	}
}

void waits_park(struct accounts *accounts, const struct stack_view *view, const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;
	struct waiter *waiter = waits_waiter(accounts, record->origin.tid, record->time_ns);
	size_t head_bytes = view->stack - (const uint8_t *)record, stack_bytes = stack ? stack->size : 0;

	resolver_process(accounts->resolver, record);
	struct stack_record *copy = waiter ? realloc(waiter->parked, head_bytes + stack_bytes) : NULL;
	if (!copy)
		return;

	memcpy(copy, record, head_bytes);
	if (stack)
		memcpy((uint8_t *)copy + head_bytes, stack->bytes, stack_bytes);
	copy->stack_bytes = stack_bytes;
	waiter->parked = copy;
}

static struct trace trace_parked(struct accounts *accounts, struct window_weights *weights,
				 const struct stack_record *record)
{
	const struct waiter *waiter = table_find(&accounts->waiters, &record->origin.tid);

	if (waiter && waiter->parked && waiter->parked->time_ns == record->wait_start_ns) {
		struct stack_view view = stack_view_of(waiter->parked);
		struct unwind_stack stack = { view.record->stack_address, view.stack, view.record->stack_bytes };
		return accounts_trace(accounts, weights, &view, view.record->flags & STACK_COPIED ? &stack : NULL);
	}
	if (waiter && waiter->own.weights && waiter->own.wait_start_ns == record->wait_start_ns &&
	    !waiter->is_unconfirmed)
		return window_weights_copy_trace(weights, waiter->own.weights, &waiter->own.trace);

	struct trace trace = { .name = NO_PLACE, .route = ROUTE_SPILLED };
	resolver_give_up(weights->stacks, &trace);
	return trace;
}

/* An exact wait is put in the seconds that it covered. */
static struct part part_of(uint64_t weight, uint64_t from_ns, uint64_t to_ns)
{
	return (struct part){ from_ns, to_ns, weight, from_ns && weight == to_ns / NS_PER_US - from_ns / NS_PER_US };
}

void waits_charge(struct accounts *accounts, struct window_weights *weights, const struct stack_view *view,
		  const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;
	struct wait_context wait = { .accounts = accounts, .weights = weights, .record = record };

	wait.trace = record->flags & STACK_IS_PARKED ? trace_parked(accounts, weights, record)
						     : accounts_trace(accounts, weights, view, stack);
	if (record->flags & STACK_SPANS_CUT) {
		waits_charge_spanning(accounts, record, &(struct held_trace){ weights, 0, wait.trace },
				      record->time_ns);
		return;
	}
	wait.waker = find_waker(&wait);
	charge_parts(&wait, part_of(record->weight, record->wait_start_ns, record->wake_ns),
		     part_of(record->runnable_weight, record->wake_ns, record->time_ns));
}

void waits_hold_waker(struct accounts *accounts, struct window_weights *weights, const struct stack_view *view,
		      const struct unwind_stack *stack)
{
	struct trace trace = accounts_trace_waker(accounts, weights, view, stack);
	struct waiter *waiter = waits_waiter(accounts, view->record->woken_tid, view->record->time_ns);

	if (waiter)
		waiter->waker = (struct held_trace){ weights, view->record->wait_start_ns, trace };
}
