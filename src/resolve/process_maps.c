#include "resolve/process_maps.h"

#include "base/clock.h"
#include "target/maps.h"

static bool read_one(const struct maps_reader *reader, struct process *process)
{
	CLEANUP(maps_listing_release) struct maps_listing listing = { 0 };

	/* What was read may be newer than the changes seen so far, or even belong to another program. */
	if (!maps_read(reader->io, process->pid, process->tid, processes_share_bytes(reader->processes), &listing))
		reader->catch_up(reader->context);
	return processes_add_maps(reader->processes, process, &listing);
}

struct maps_news process_maps_read(const struct maps_reader *reader, struct process *process, uint64_t time_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct process *first = process_needs_maps(process, time_ns, now_ns);
	if (!first)
		return (struct maps_news){ 0 };

	/* If the process itself cannot be read, an ancestor may stand in. */
	bool has_lost_code = read_one(reader, first);
	struct process *second = first == process ? process_needs_maps(process, time_ns, now_ns) : NULL;
	if (second)
		read_one(reader, second);
	return (struct maps_news){ true, has_lost_code };
}

uint64_t process_maps_gone_by(uint32_t pid, UNUSED void *context)
{
	return maps_process_is_gone(pid) ? clock_monotonic_ns() : 0;
}
