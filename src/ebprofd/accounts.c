#include "ebprofd/accounts.h"

#include <string.h>

#include "base/insist.h"
#include "ebprofd/locks.h"

void accounts_init(struct accounts *accounts, struct tracer *tracer, const volatile struct controls *controls,
		   const bool kinds[KIND_COUNT], size_t max_ledger_bytes)
{
	*accounts = (struct accounts){
		.tracer = tracer,
		.controls = controls,
		.max_ledger_bytes = max_ledger_bytes,
		.waiters = TABLE_OF(uint32_t, struct waiter),
		.runners = TABLE_OF(uint64_t, uint64_t[2]),
	};
	memcpy(accounts->kinds, kinds, sizeof(accounts->kinds));
	live_blocks_init(&accounts->live_blocks);
}

void accounts_release(struct accounts *accounts)
{
	while (accounts->ledger_count)
		ledger_free(accounts->ledgers[--accounts->ledger_count]);
	TABLE_FOREACH(struct waiter, waiter, &accounts->waiters)
		free(waiter->parked);
	table_release(&accounts->waiters);
	table_release(&accounts->runners);
	lock_names_free(TAKE(accounts->lock_names));
	live_blocks_release(&accounts->live_blocks);
	allocators_free(TAKE(accounts->allocators));
}

static struct ledger *open_ledger(struct accounts *accounts, uint64_t start_ns, uint8_t slot)
{
	struct ledger *ledger;

	/* The kernel has tallied this window's weight, so it must be written whatever else is not. */
	INSIST(ledger_new(&accounts->tracer->namers, start_ns, &ledger));
	ledger->slot = slot;
	ledger->max_bytes = accounts->max_ledger_bytes;
	ledger->keeps_time = !accounts->tracer->options->to_stdout;
	ledger->wall_offset_ns = accounts->controls->wall_offset_ns;
	if (accounts->ledger_count)
		accounts->ledgers[accounts->ledger_count - 1]->end_ns = start_ns;
	return accounts->ledgers[accounts->ledger_count++] = ledger;
}

/* The slot decides, and the start only between windows of one slot: a cut that is moved just as it passes leaves a
 * few records with the start that it had before. */
struct ledger *accounts_ledger(struct accounts *accounts, uint64_t start_ns, uint8_t slot)
{
	/* The first window may have had no record. */
	if (!accounts->ledger_count)
		open_ledger(accounts, accounts->controls->start_ns, 0);
	/* A record can be held up in the ring, behind one that a stalled CPU has not finished, until its window is
	 * gone. */
	if (start_ns < accounts->ledgers[0]->start_ns)
		return accounts->ledgers[0];

	for (size_t i = accounts->ledger_count; i-- > 0;)
		if (accounts->ledgers[i]->slot == slot && start_ns < accounts->ledgers[i]->end_ns)
			return accounts->ledgers[i];
	return accounts->ledger_count < MAX_OPEN_WINDOWS ? open_ledger(accounts, start_ns, slot)
							 : accounts->ledgers[MAX_OPEN_WINDOWS - 1];
}

void accounts_drop_oldest(struct accounts *accounts)
{
	sleepers_carry_over(accounts);
	live_blocks_carry_over(&accounts->live_blocks, accounts->tracer, accounts->ledgers[0], accounts->ledgers[1]);
	lock_names_free(TAKE(accounts->lock_names));
	ledger_free(accounts->ledgers[0]);
	for (size_t i = 1; i < accounts->ledger_count; i++)
		accounts->ledgers[i - 1] = accounts->ledgers[i];
	accounts->ledger_count--;
}

static void charge_weight(struct accounts *accounts, struct ledger *ledger, const struct stack_view *view,
			  const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;
	struct trace trace = tracer_trace(accounts->tracer, ledger, view, stack);
	struct charge charge = {
		.kind = source_info(record->origin.source)->kind,
		.origin = &record->origin,
		.trace = &trace,
		.lock = lock_name(&accounts->lock_names, accounts->tracer, record),
		.stacks = MAX(record->samples, 1),
	};

	if (charge.kind == KIND_ALLOC && accounts->tracer->settings->live_allocations)
		live_blocks_note_call(&accounts->live_blocks, ledger, record, &trace);
	else if (accounts->kinds[charge.kind])
		ledger_charge(ledger, &charge, record->time_ns, record->weight);

	if (record->origin.source == SOURCE_CPU && accounts->kinds[KIND_WALL]) {
		charge.kind = KIND_WALL;
		charge.is_sample_count = true;
		ledger_charge(ledger, &charge, record->time_ns, record->weight);
	}
}

void accounts_charge(struct accounts *accounts, const struct stack_view *view, const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;
	struct ledger *ledger = accounts_ledger(accounts, record->window_start_ns, record->window_slot);
	enum stack_source source = record->origin.source;

	if (source == SOURCE_WAIT)
		waits_charge(accounts, ledger, view, stack);
	else if (source == SOURCE_WAKER)
		waits_hold_waker(accounts, ledger, view, stack);
	else if (source == SOURCE_PARKED)
		waits_park(accounts, view, stack);
	else if (source == SOURCE_EXITED)
		sleepers_charge_running(accounts, record);
	else if (source < SOURCE_WEIGHTED)
		charge_weight(accounts, ledger, view, stack);
}
