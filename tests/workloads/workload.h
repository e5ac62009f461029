/* What workloads share. Each says "ready", waits for a line, and then reports what it did as JSON, by its own clocks,
 * so that a test knows the answer on a loaded machine too. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define US 1000LL
#define MS 1000000LL
#define SECOND 1000000000LL
#define SPINS_PER_CLOCK_READ 100000
#define LONG_STRIDE 20
#define LONG_STRIDE_MARGIN (40 * MS)

/* A function that keeps its own frame and name: not inlined, cloned or merged with its twin. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define INLINE static inline __attribute__((always_inline))

#define CHECK(condition)                                                                                               \
	do {                                                                                                           \
		if (!(condition)) {                                                                                    \
			perror(#condition);                                                                            \
			exit(1);                                                                                       \
		}                                                                                                      \
	} while (0)

INLINE long long now_ns(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

INLINE void spin(long count)
{
	for (long i = 0; i < count; i++)
		__asm__ volatile("");
}

/* Spends CPU time in the calling function, and returns how much. The clock is read seldom until the end is near: each
 * read is a system call through libc, where a walk by frame pointers loses the caller. */
INLINE long long burn(long long ns)
{
	long long start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID), spent_ns = 0;
	do
		spin(SPINS_PER_CLOCK_READ * (ns - spent_ns > LONG_STRIDE_MARGIN ? LONG_STRIDE : 1L));
	while ((spent_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) < ns);
	return spent_ns;
}

INLINE void nap(long long ns)
{
	nanosleep(&(struct timespec){ ns / SECOND, ns % SECOND }, NULL);
}

/* False at the end of stdin. */
INLINE bool await_line(void)
{
	char letter;
	while (read(STDIN_FILENO, &letter, 1) == 1)
		if (letter == '\n')
			return true;
	return false;
}

INLINE void await_start(void)
{
	dprintf(STDOUT_FILENO, "ready\n");
	await_line();
}

INLINE long long argument(int argc, char **argv, int index, long long fallback)
{
	return index < argc ? atoll(argv[index]) : fallback;
}

INLINE void pin_to_cpu(int cpu)
{
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	CHECK(sched_setaffinity(0, sizeof(set), &set) == 0);
}

/* Pins a thread to the allowed CPU that follows `cpu`, and returns that. */
INLINE int move_to_next_cpu(pthread_t thread, int cpu, const cpu_set_t *allowed)
{
	cpu_set_t next;
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, allowed));
	CPU_ZERO(&next);
	CPU_SET(cpu, &next);
	pthread_setaffinity_np(thread, sizeof(next), &next);
	return cpu;
}

INLINE pthread_t start_thread(const char *name, void *(*run)(void *), void *context)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, run, context) == 0);
	pthread_setname_np(thread, name);
	return thread;
}
