/* Notices that code was unmapped. perf reports neither munmap() nor mremap(), so a library's names would stay in force
 * for whatever is moved to its place. But each sample has the kernel's count of the process's executable memory. When
 * that falls behind the sum of what perf has reported, something has gone, and /proc says what. */
#include "base/clock.h"
#include "process/internal.h"

/* A JIT compiler that makes its code writable in turns looks the same, so readings that find nothing are limited. */
#define FALSE_ALARM_SPACING_NS NS_PER_SECOND
#define FALSE_ALARM_CREDIT_NS (4 * NS_PER_SECOND)

void unloading_note_map(struct process *process, const struct change *change)
{
	process->unloading.expected_bytes += change->size;
	process->unloading.as_of_ns = change->time_ns;
}

void unloading_note_sample(struct process *process, const struct sampled_task *task)
{
	struct unloading *unloading = &process->unloading;

	/* The history runs ahead of the samples. */
	if (!task->code_bytes || task->time_ns < unloading->as_of_ns)
		return;
	unloading->has_shrunk |= task->code_bytes < unloading->expected_bytes;
	unloading->expected_bytes = task->code_bytes;
	unloading->as_of_ns = task->time_ns;
}

bool unloading_wants_maps(const struct process *process, uint64_t now_ns)
{
	return process->unloading.has_shrunk &&
	       rate_limit_allows(&process->unloading.false_alarms, now_ns, FALSE_ALARM_CREDIT_NS);
}

void unloading_note_listing(struct process *process, const struct maps_listing *listing, bool has_removed)
{
	if (TAKE_OR(process->unloading.has_shrunk, false) && !has_removed)
		rate_limit_charge(&process->unloading.false_alarms, listing->end_ns, FALSE_ALARM_SPACING_NS);
}
