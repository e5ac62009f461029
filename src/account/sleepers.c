/* Waits still in progress when a window ends, and the time that listed threads have spent on a CPU. */
#include "account/accounts.h"
#include "base/clock.h"

struct runner {
	uint64_t charged_ns;
	uint64_t seen_ns;
};

static bool is_sleeper(const struct stack_record *record)
{
	return record->origin.source == SOURCE_LISTED && (record->flags & STACK_SPANS_CUT);
}

void sleepers_hold(struct accounts *accounts, const struct stack_record *record, struct trace trace)
{
	struct window_weights *weights = accounts->windows[0];
	struct waiter *waiter = waits_waiter(accounts, record->origin.tid, record->time_ns);

	if (!waiter)
		return;
	/* The kernel stack is listed only the first time. */
	if ((record->flags & STACK_UNCHANGED) && waiter->own.weights == weights && !trace.is_lost)
		trace.kernel = waiter->own.trace.kernel;
	waiter->own = (struct held_trace){ weights, record->wait_start_ns, trace };
	waiter->is_unconfirmed = true;
}

bool sleepers_needs_trace(const struct accounts *accounts, const struct stack_record *record, uint64_t cut_ns)
{
	const struct waiter *waiter = table_find(&accounts->waiters, &record->origin.tid);

	if (!is_sleeper(record))
		return false;
	if (!waiter)
		return true;
	if (waiter->charged_until_ns >= cut_ns)
		return false;
	return !waiter->own.weights || waiter->own.wait_start_ns != record->wait_start_ns ||
	       waiter->own.trace.is_lost || waiter->own.trace.end == END_UNREADABLE_PROCESS;
}

static void charge_running_until(struct runner *runner, struct window_weights *weights, const struct origin *origin,
				 uint64_t ran_ns)
{
	if (!weights || ran_ns <= runner->charged_ns)
		return;
	window_weights_add_running(weights, origin, ran_ns / NS_PER_US - runner->charged_ns / NS_PER_US);
	runner->charged_ns = ran_ns;
}

/* A thread that exits just after a cut may be told of twice, or only by its exit; totals make either order right. */
void sleepers_charge_running(struct accounts *accounts, const struct stack_record *record)
{
	struct runner *runner = table_insert(&accounts->runners, &record->thread_serial, NULL);
	struct window_weights *before = NULL;

	if (!runner)
		return;
	for (size_t i = 0; i < accounts->window_count; i++)
		if (accounts->windows[i]->end_ns == record->window_start_ns)
			before = accounts->windows[i];

	runner->seen_ns = MAX(runner->seen_ns, record->time_ns);
	charge_running_until(runner, before, &record->origin, record->ran_at_cut_ns);
	if (record->origin.source == SOURCE_EXITED)
		charge_running_until(runner, accounts_window(accounts, record->window_start_ns, record->window_slot),
				     &record->origin, record->ran_ns);
}

void sleepers_keep_only(struct accounts *accounts, const struct unmoved_thread *unmoved, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct waiter *waiter = table_find(&accounts->waiters, &(uint32_t){ unmoved[i].tid });
		if (waiter && waiter->own.wait_start_ns == unmoved[i].wait_start_ns)
			waiter->is_unconfirmed = false;
	}
	TABLE_FOREACH(struct waiter, waiter, &accounts->waiters)
		if (TAKE_OR(waiter->is_unconfirmed, false) && waiter->own.weights &&
		    waiter->own.trace.end != END_NO_USER_STACK)
			trace_give_up(&waiter->own.trace, waiter->own.weights->stacks);
}

void sleepers_charge(struct accounts *accounts, const struct map_dump *dump)
{
	struct window_weights *weights = accounts->windows[0];

	MAP_DUMP_FOREACH(record, dump)
	{
		if (record->origin.source == SOURCE_LISTED && (accounts->kinds[KIND_WALL] || weights->keeps_running))
			sleepers_charge_running(accounts, record);
		if (!is_sleeper(record))
			continue;

		struct waiter *waiter = waits_waiter(accounts, record->origin.tid, record->time_ns);
		struct held_trace held = { weights, 0, TRACE_LOST };
		if (waiter && waiter->own.weights && waiter->own.wait_start_ns == record->wait_start_ns) {
			waiter->is_unconfirmed = false;
			held = waiter->own;
		}
		waits_charge_spanning(accounts, record, &held, dump->end_ns);
	}
}

static void carry(struct held_trace *held, struct window_weights *from, struct window_weights *to)
{
	if (held->weights != from)
		return;
	if (to)
		held->trace = trace_copy(&held->trace, from->stacks, to->stacks);
	held->weights = to;
}

static bool carry_waiter(UNUSED const void *key, void *value, void *context)
{
	struct accounts *accounts = context;
	struct window_weights *oldest = accounts->windows[0],
			      *next = accounts->window_count > 1 ? accounts->windows[1] : NULL;
	struct waiter *waiter = value;

	/* A thread that was waiting at the cut has been listed since. */
	if (waiter->seen_ns < oldest->end_ns)
		return true;

	bool is_still_waiting = waiter->charged_until_ns == oldest->end_ns;
	carry(&waiter->own, oldest, is_still_waiting ? next : NULL);
	carry(&waiter->waker, oldest, is_still_waiting ? next : NULL);
	return false;
}

static bool has_ended(UNUSED const void *key, void *value, void *end_ns)
{
	return ((struct runner *)value)->seen_ns < *(uint64_t *)end_ns;
}

void sleepers_carry_over(struct accounts *accounts)
{
	table_remove_if(&accounts->waiters, carry_waiter, accounts);
	table_remove_if(&accounts->runners, has_ended, &accounts->windows[0]->end_ns);
}
