/* Each process's share of the memory for mappings. The fuller the budget is, the less a large process may add, so that
 * there is always room for the ordinary ones. */
#include "base/units.h"
#include "process/internal.h"

/* Room for some 250 libraries. */
#define ORDINARY_BYTES (64 * KIB)
/* A process that is no target is followed only in case it becomes one, and ends before it can be read. */
#define BYSTANDER_BYTES (512 * KIB)
#define SHARES 4

size_t processes_bytes(const struct processes *processes)
{
	return processes->pool.bytes + table_bytes(&processes->by_pid) + table_bytes(&processes->last_read);
}

size_t processes_share_bytes(const struct processes *processes)
{
	return processes->max_bytes / SHARES;
}

struct memory_mark share_mark(const struct processes *processes)
{
	return (struct memory_mark){ processes->pool.bytes, processes->pool.retired_bytes };
}

void share_charge(struct process *process, struct memory_mark before)
{
	struct memory_mark after = share_mark(process->owner);
	size_t gained = process->own_bytes + (after.bytes - after.retired_bytes);

	/* It may free what it shared and was never charged for. */
	process->own_bytes = gained - MIN(gained, before.bytes - before.retired_bytes);
	process->retired_bytes += after.retired_bytes - before.retired_bytes;
}

bool share_has_room(const struct process *process)
{
	const struct processes *processes = process->owner;
	size_t own = process->own_bytes + process->retired_bytes, total = processes_bytes(processes);
	size_t share = processes_share_bytes(processes);

	if (own < MIN(ORDINARY_BYTES, share))
		return total < processes->max_bytes - (process->is_target ? 0 : share / 2);
	if (process->is_target)
		return own < share && total < processes->max_bytes - share;
	return own < MIN(BYSTANDER_BYTES, share) && total < share;
}

bool share_is_short(const struct processes *processes)
{
	return processes_bytes(processes) - processes->pool.retired_bytes > processes->max_bytes / 2;
}
