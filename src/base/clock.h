/* Time, always in nanoseconds. BPF and perf records use the monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t clock_from_timespec(struct timespec time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec clock_to_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_SECOND), .tv_nsec = (long)(ns % NS_PER_SECOND) };
}

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec time = { 0 };
	clock_gettime(clock, &time);
	return clock_from_timespec(time);
}

/* BPF and perf ignore time namespaces. After this call the two functions below do too. Make it before any thread
 * starts.
 */
void clock_leave_namespace(void);

uint64_t clock_monotonic_ns(void);

/* An instant of clock_monotonic_ns(), for a call that waits until an absolute time on CLOCK_MONOTONIC. */
struct timespec clock_deadline(uint64_t monotonic_ns);

static inline uint64_t clock_wall_ns(void)
{
	return clock_read_ns(CLOCK_REALTIME);
}
