#include "runtime/hotspot/waits.h"

#include <string.h>

#include "base/text.h"
#include "runtime/cache.h"
#include "runtime/hotspot/methods.h"

#define CONCURRENT "java.util.concurrent."
#define LOCKS CONCURRENT "locks."

/* By how a frame's name begins: stopped for a safepoint, or waiting for one that it asked for, or for memory to be
 * freed or moved. Any lock that the JVM takes on the way is a part of that. */
static const char *const collector_frames[] = {
	"SafepointSynchronize::block",
	"SafepointMechanism::",
	"VMThread::execute",
	"VMThread::wait_until_executed",
	"MemAllocator::",
	"CollectedHeap::common_mem_allocate",
	"CollectedHeap::allocate_from_tlab_slow",
	"G1CollectedHeap::attempt_allocation",
	"G1CollectedHeap::mem_allocate",
	"GenCollectorPolicy::mem_allocate_work",
	"ParallelScavengeHeap::mem_allocate",
	"GCLocker::",
	"GC_locker::",
	"ZPageAllocator::alloc_page",
	"ZBarrier",
	"XBarrier",
	"JVM_GC",
};

/* The innermost frame that has a row decides. */
static const struct {
	const char *start;
	enum wait_reason reason;
} telling_frames[] = {
	{ "Monitor::ILock", REASON_LOCK },
	{ "ObjectMonitor::enter", REASON_LOCK },
	{ "ObjectMonitor::Enter", REASON_LOCK },
	{ "ObjectMonitor::Reenter", REASON_LOCK },
	{ "ObjectMonitor::reenter", REASON_LOCK },
	{ LOCKS "ReentrantLock", REASON_LOCK },
	{ LOCKS "ReentrantReadWriteLock", REASON_LOCK },
	{ LOCKS "StampedLock", REASON_LOCK },

	{ "JVM_Sleep", REASON_TIMER },
};

/* An entry of the cache, or NULL. */
static char *read_class_name(struct runtime_instance *instance, struct hotspot_blocker blocker)
{
	const struct hotspot_vm *vm = &jvm_of(instance)->vm;
	CLEANUP(cache_entry_drop) char *name = cache_entry_new(RUNTIME_LOCK_NAME_BYTES);

	if (!name ||
	    !hotspot_read_class_name(instance->memory, vm, blocker.class_name, name, RUNTIME_LOCK_NAME_BYTES) ||
	    (uint32_t)hotspot_symbol_stamp(instance->memory, &vm->process, blocker.class_name) != blocker.stamp)
		return NULL;

	/* The library's classes park on an inner class, such as ReentrantLock$NonfairSync. */
	if (blocker.is_parked && text_starts_with(name, CONCURRENT))
		name[strcspn(name, "$")] = '\0';
	/* Every condition has this class, so it tells nothing. */
	if (text_starts_with(name, LOCKS "AbstractQueued"))
		name[0] = '\0';
	return TAKE(name);
}

void hotspot_name_lock(struct runtime_instance *instance, struct hotspot_blocker blocker,
		       char ret[RUNTIME_LOCK_NAME_BYTES])
{
	struct runtime_key key = { { blocker.class_name, blocker.stamp, blocker.is_parked, KEY_OF_LOCK } };
	if (!blocker.class_name)
		return;

	CLEANUP(cache_entry_drop) char *name = runtime_recall(instance, &key);
	if (!name && (name = read_class_name(instance, blocker)))
		runtime_remember(instance, &key, name);
	if (name)
		memcpy(ret, name, RUNTIME_LOCK_NAME_BYTES);
}

static bool is_in_synchronizer(const struct frame *frame, const char *member)
{
	return text_starts_with(frame->name, LOCKS "AbstractQueued") && strstr(frame->name, member);
}

static bool waits_for_collector(const struct frame *frames, size_t count)
{
	for (const struct frame *frame = frames; frame < frames + count && frame->type != FRAME_JIT; frame++)
		for (size_t i = 0; i < LENGTH(collector_frames); i++)
			if (text_starts_with(frame->name, collector_frames[i]))
				return true;
	return false;
}

enum wait_reason hotspot_reason_of_frames(const struct frame *frames, size_t count)
{
	if (waits_for_collector(frames, count))
		return REASON_GC;

	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		for (size_t i = 0; i < LENGTH(telling_frames); i++)
			if (text_starts_with(frame->name, telling_frames[i].start))
				return telling_frames[i].reason;

		/* After its signal, the waiter on a condition must take the lock again. */
		if (frame > frames && is_in_synchronizer(frame, "$ConditionObject.await"))
			return is_in_synchronizer(frame - 1, "Synchronizer.acquire") ? REASON_LOCK : REASON_EVENT;
		/* What lies further out called the application, and did not wait. */
		if (frame->type == FRAME_JIT && !text_starts_with(frame->name, "java.") &&
		    !text_starts_with(frame->name, "jdk.") && !text_starts_with(frame->name, "sun."))
			break;
	}
	return REASON_NONE;
}
