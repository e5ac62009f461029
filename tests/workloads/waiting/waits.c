/* Threads that wait in different ways until a line arrives. Each reports pairs of wall time and its own CPU time,
 * from which its time off the CPU in any span follows. */
#include <poll.h>
#include <stdatomic.h>

#include "workload.h"

#define MAX_READINGS 400000
#define MOVE_EVERY_MS 3

struct reading {
	long long wall_ns, cpu_ns;
};

struct waiter {
	const char *name;
	void (*step)(void);
	pthread_t thread;
	struct reading *readings;
	size_t count;
};

static atomic_bool stopping;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_started;
static int never_written[2];

FRAME void nap_long(void)
{
	nap(10 * MS);
}

FRAME void nap_short(void)
{
	nap(200 * US);
}

FRAME void work_half(void)
{
	burn(2 * MS);
	nap(2 * MS);
}

FRAME void hold_mutex(void)
{
	pthread_mutex_lock(&mutex);
	nap(20 * MS);
	pthread_mutex_unlock(&mutex);
	nap(MS);
}

FRAME void await_mutex(void)
{
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	nap(MS);
}

FRAME void sleep_throughout(void)
{
	char byte;
	CHECK(read(never_written[0], &byte, 1) == 0);
}

FRAME void wake_elsewhere(void)
{
	nap(5 * MS);
}

static struct waiter waiters[] = {
	{ .name = "migrant", .step = wake_elsewhere },   { .name = "long", .step = nap_long },
	{ .name = "short", .step = nap_short },          { .name = "half", .step = work_half },
	{ .name = "holder", .step = hold_mutex },        { .name = "contender", .step = await_mutex },
	{ .name = "sleeper", .step = sleep_throughout },
};
#define WAITERS (sizeof(waiters) / sizeof(waiters[0]))

static void take_reading(struct waiter *waiter)
{
	CHECK(waiter->count < MAX_READINGS);
	waiter->readings[waiter->count++] = (struct reading){ now_ns(CLOCK_REALTIME), now_ns(CLOCK_THREAD_CPUTIME_ID) };
}

FRAME void *run_waiter(void *context)
{
	struct waiter *waiter = context;

	CHECK(waiter->readings = calloc(MAX_READINGS, sizeof(struct reading)));
	take_reading(waiter);
	pthread_barrier_wait(&all_started);
	for (bool last = false; !last;) {
		last = stopping;
		waiter->step();
		take_reading(waiter);
	}
	return NULL;
}

static void move_until_told(pthread_t migrant)
{
	cpu_set_t allowed;
	CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);

	for (int cpu = 0; poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, MOVE_EVERY_MS) <= 0;)
		cpu = move_to_next_cpu(migrant, cpu, &allowed);
}

int main(void)
{
	CHECK(pipe(never_written) == 0);
	pthread_barrier_init(&all_started, NULL, WAITERS + 1);
	for (struct waiter *waiter = waiters; waiter < waiters + WAITERS; waiter++)
		waiter->thread = start_thread(waiter->name, run_waiter, waiter);
	pthread_barrier_wait(&all_started);
	dprintf(STDOUT_FILENO, "ready\n");

	move_until_told(waiters[0].thread);
	stopping = true;
	close(never_written[1]);

	for (struct waiter *waiter = waiters; waiter < waiters + WAITERS; waiter++) {
		pthread_join(waiter->thread, NULL);
		printf("%s\"%s\":[", waiter == waiters ? "{" : "],", waiter->name);
		for (size_t i = 0; i < waiter->count; i++)
			printf("%s[%lld,%lld]", i ? "," : "", waiter->readings[i].wall_ns, waiter->readings[i].cpu_ns);
	}
	puts("]}");
}
