/* Charges a wait to each kind that is made of waits: off-CPU, wall, wakers and locks. */
#include "account/accounts.h"
#include "base/clock.h"

/* A part of a wait: the time between two instants, or a weight that a sampled wait stands for. */
struct part {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t weight;
	bool is_span;
	/* As in struct charge. */
	uint64_t waits;
	uint64_t longest_us;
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
	charge.waits = part.waits;
	charge.longest_us = part.longest_us;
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
	unsigned states = accounts->settings->states;
	struct charge charge = { .state = record->origin.state,
				 .stacks = MAX(record->samples, 1),
				 .cause = wait->trace.cause };

	if (!is_empty(blocked) && (states & (1 << charge.state))) {
		static const enum kind kinds[] = { KIND_OFFCPU, KIND_WALL, KIND_WAKERS, KIND_LOCKS };
		for (size_t i = 0; i < LENGTH(kinds); i++) {
			struct charge own = charge;
			own.kind = kinds[i];
			own.waker = accounts->kinds[KIND_WAKERS] && (own.kind == KIND_WAKERS || own.kind == KIND_LOCKS)
					    ? &wait->waker
					    : NULL;
			if (own.kind != KIND_LOCKS || record->origin.lock_type != LOCK_NONE)
				charge_kind(wait, own, blocked);
		}
		charge.stacks = 0;
	}
	if (!is_empty(runnable) && (states & (1 << STATE_RUNNABLE))) {
		charge.state = STATE_RUNNABLE;
		charge.cause = wait_cause_of_runnable(stack_view_of(record).details);
		charge.kind = KIND_OFFCPU;
		charge_kind(wait, charge, runnable);
		charge.kind = KIND_WALL;
		charge_kind(wait, charge, runnable);
	}
}

/* NULL if the wake-up of this wait was not seen. */
static const struct waiter *find_woken(const struct wait_context *wait)
{
	const struct stack_record *record = wait->record;
	const struct waiter *waiter = table_find(&wait->accounts->waiters, &record->origin.tid);

	return waiter && waiter->waker.weights && waiter->waker.wait_start_ns == record->wait_start_ns ? waiter : NULL;
}

static void add_event(const struct wait_context *wait, uint64_t end_ns)
{
	const struct waiter *waiter = wait->waker.name == NO_PLACE ? NULL : find_woken(wait);
	struct event_waker waker = { waiter ? &waiter->waker_origin : NULL, &wait->waker };

	window_events_add_wait(wait->weights, wait->record, &wait->trace, waiter ? &waker : NULL,
			       wait->accounts->settings->states, end_ns);
}

static struct trace find_waker(const struct wait_context *wait)
{
	const struct stack_record *record = wait->record;
	struct trace none = TRACE_EMPTY;

	if (!wait->accounts->kinds[KIND_WAKERS] || record->origin.state == STATE_RUNNABLE)
		return none;

	const struct waiter *waiter = find_woken(wait);
	if (waiter)
		return trace_copy(&waiter->waker.trace, waiter->waker.weights->stacks, wait->weights->stacks);
	none.is_lost = stack_table_add_marker(wait->weights->stacks, record->wake_ns ? "[unknown]" : "[still waiting]",
					      &none.name);
	return none;
}

/* What lies between start_ns and stop_ns, of a part of a wait that lasted from from_ns to to_ns. */
static struct part clip(uint64_t from_ns, uint64_t to_ns, uint64_t start_ns, uint64_t stop_ns)
{
	return (struct part){ .from_ns = MAX(from_ns, start_ns),
			      .to_ns = MIN(to_ns, stop_ns),
			      .is_span = true,
			      .waits = from_ns >= start_ns,
			      .longest_us = to_ns > from_ns ? to_ns / NS_PER_US - from_ns / NS_PER_US : 0 };
}

void waits_charge_spanning(struct accounts *accounts, const struct stack_record *record, const struct held_trace *held,
			   uint64_t end_ns)
{
	const struct settings *settings = accounts->settings;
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

		wait.trace = trace_copy(&held->trace, held->weights->stacks, wait.weights->stacks);
		wait.waker = find_waker(&wait);
		charge_parts(&wait, clip(record->wait_start_ns, MIN(wake_ns, end_ns), start_ns, stop_ns),
			     clip(wake_ns, end_ns, start_ns, stop_ns));
		add_event(&wait, stop_ns);
	}
}

/* With no resume hook, the stack from the switch-out may be missing, and one from a listing of the same wait not. */
static struct trace best_trace(const struct wait_context *wait, const struct trace *trace)
{
	const struct stack_record *record = wait->record;
	if (!(record->flags & STACK_IS_PARKED) || trace->end != END_UNREADABLE_PROCESS)
		return *trace;

	const struct waiter *waiter = table_find(&wait->accounts->waiters, &record->origin.tid);
	if (!waiter || !waiter->own.weights || waiter->own.wait_start_ns != record->wait_start_ns ||
	    waiter->is_unconfirmed)
		return *trace;
	return trace_copy(&waiter->own.trace, waiter->own.weights->stacks, wait->weights->stacks);
}

/* An exact wait is put in the seconds that it covered. */
static struct part part_of(uint64_t weight, struct wait_figures figures, uint64_t from_ns, uint64_t to_ns)
{
	bool is_exact = from_ns && weight == to_ns / NS_PER_US - from_ns / NS_PER_US;

	return (struct part){ from_ns, to_ns, weight, is_exact, figures.waits, figures.longest_us };
}

void waits_charge(struct accounts *accounts, struct window_weights *weights, const struct stack_record *record,
		  const struct trace *trace)
{
	struct wait_context wait = { .accounts = accounts, .weights = weights, .record = record };

	wait.trace = best_trace(&wait, trace);
	if (record->flags & STACK_SPANS_CUT) {
		waits_charge_spanning(accounts, record, &(struct held_trace){ weights, 0, wait.trace },
				      record->time_ns);
		return;
	}
	wait.waker = find_waker(&wait);
	charge_parts(&wait, part_of(record->weight, record->blocked, record->wait_start_ns, record->wake_ns),
		     part_of(record->runnable_weight, record->runnable, record->wake_ns, record->time_ns));
	add_event(&wait, record->time_ns);
}

void waits_hold_waker(struct accounts *accounts, struct window_weights *weights, const struct stack_record *record,
		      const struct trace *trace)
{
	struct waiter *waiter = waits_waiter(accounts, record->woken_tid, record->time_ns);

	if (!waiter)
		return;
	waiter->waker = (struct held_trace){ weights, record->wait_start_ns, *trace };
	waiter->waker_origin = record->origin;
}
