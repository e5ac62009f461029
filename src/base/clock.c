#include "base/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

#define OFFSETS_BYTES 128

/* How far this process's monotonic clock is ahead of the kernel's. It is fixed for the life of a time namespace. */
static int64_t namespace_offset_ns;

void clock_leave_namespace(void)
{
	char text[OFFSETS_BYTES], *rest;
	struct stat own, for_children;

	/* The file describes the namespace of our children, which is ours too unless `unshare` was run without --fork.
	 */
	if (stat("/proc/self/ns/time", &own) || stat("/proc/self/ns/time_for_children", &for_children) ||
	    own.st_ino != for_children.st_ino || file_read_start("/proc/self/timens_offsets", text, sizeof(text)) < 0)
		return;

	/* Its first line is "monotonic SECONDS NANOSECONDS". */
	int64_t seconds = strtoll(text + strcspn(text, " "), &rest, 10);
	namespace_offset_ns = seconds * (int64_t)NS_PER_SECOND + strtoll(rest, NULL, 10);
}

uint64_t clock_monotonic_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC) - namespace_offset_ns;
}

struct timespec clock_deadline(uint64_t monotonic_ns)
{
	uint64_t behind_ns = namespace_offset_ns < 0 ? -namespace_offset_ns : 0;

	return clock_to_timespec(monotonic_ns < behind_ns ? 0 : monotonic_ns + namespace_offset_ns);
}
