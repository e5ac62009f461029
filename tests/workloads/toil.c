/* One thread that always has work, beside idle ones. It reports how long it ran, and how long it could not.
 * Usage: toil [MILLISECONDS] */
#include "workload.h"

#define IDLE_THREADS 4

static FRAME void *rest(void *context)
{
	for (;;)
		pause();
	return context;
}

static FRAME void toil(long long end_ns)
{
	while (now_ns(CLOCK_MONOTONIC) < end_ns)
		spin(SPINS_PER_CLOCK_READ);
}

int main(int argc, char **argv)
{
	for (int i = 0; i < IDLE_THREADS; i++)
		start_thread("resting", rest, NULL);
	await_start();

	long long start_ns = now_ns(CLOCK_MONOTONIC), cpu_start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
	toil(start_ns + argument(argc, argv, 1, 1000) * MS);
	long long running_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_start_ns;
	dprintf(STDOUT_FILENO, "{\"running_us\": %lld, \"stalled_us\": %lld}\n", running_ns / US,
		(now_ns(CLOCK_MONOTONIC) - start_ns - running_ns) / US);
	await_line();
	return 0;
}
