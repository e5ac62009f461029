#include "runtime/polls.h"

#include "base/clock.h"
#include "runtime/registry.h"

/* After a first 150 ms, the polls of all processes together may take 0.5% of a core. */
#define POLL_COST 200
#define POLL_CREDIT_NS (150 * NS_PER_MS * POLL_COST)
#define NOTABLE_PAUSE_NS (2 * NS_PER_SECOND)

void runtime_plan_poll(struct runtime_instance *instance, uint64_t mean_interval_ns, uint64_t spent_ns)
{
	struct rate_limit *budget = &instance->owner->runtimes->polls;
	uint64_t now_ns = clock_monotonic_ns();

	rate_limit_charge(budget, now_ns, spent_ns * POLL_COST);
	uint64_t debt_ns = budget->paid_until_ns - MIN(budget->paid_until_ns, now_ns + POLL_CREDIT_NS);
	uint64_t interval_ns = MAX(mean_interval_ns, debt_ns);

	if (debt_ns > NOTABLE_PAUSE_NS)
		runtime_report(
			instance,
			"to keep to 0.5% of a core, polls of waiting tasks are seconds apart, so a busy task may be shown as idle; name fewer targets, or record for longer");

	/* A fixed interval would keep step with a program's own timers. */
	instance->tick_ns = now_ns + interval_ns / 2 + hash_bytes(&now_ns, sizeof(now_ns)) % (interval_ns | 1);
}

bool runtimes_visit_waits(struct runtimes *runtimes, const struct process *process, runtime_wait_visitor *visit,
			  void *context)
{
	const struct runtime_process *owner = registry_find(runtimes, process);
	bool is_polled = false;

	for (EACH_RUNTIME(id))
		if (owner && owner->instances[id] && registry_ops(runtimes, id)->visit_waits)
			is_polled |= registry_ops(runtimes, id)->visit_waits(owner->instances[id], visit, context);
	return is_polled;
}
