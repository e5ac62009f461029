/* Asks the runtimes what a wait on a futex was for. */
#include "runtime/registry.h"

#define OPS_OF(ID, name) &name##_runtime,

enum wait_reason runtimes_reason_of_futex(struct runtimes *runtimes, struct process *process, uint64_t address,
					  uint64_t time_ns)
{
	struct runtime_process *owner = registry_find(runtimes, process);
	enum wait_reason reason = REASON_NONE;

	if (!owner)
		return reason;
	registry_enter(owner, time_ns);
	for (EACH_INSTANCE(instance, owner))
		if (!reason && instance_ops(instance)->reason_of_futex)
			reason = instance_ops(instance)->reason_of_futex(instance, address);
	registry_leave(owner);
	return reason;
}

enum wait_reason runtimes_reason_of_frames(const struct frame *frames, size_t count)
{
	static const struct runtime_ops *const all[] = { RUNTIMES_IN_DAEMON(OPS_OF) };
	enum wait_reason reason = REASON_NONE;

	for (size_t i = 0; !reason && i < LENGTH(all); i++)
		if (all[i]->reason_of_frames)
			reason = all[i]->reason_of_frames(frames, count);
	return reason;
}
