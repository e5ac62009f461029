/* pingpong COUNT: for each line on stdin, two threads on one CPU pass a byte back and forth that many times.
 * Then one thread passes it to itself as often, with no switch, which shows how fast the CPU is at that moment. */
#include <sys/resource.h>

#include "workload.h"

static int there[2], back[2], own[2];

FRAME void *pong(void *context)
{
	for (char byte; read(there[0], &byte, 1) == 1;)
		CHECK(write(back[1], &byte, 1) == 1);
	return context;
}

FRAME void ping(long long count)
{
	for (char byte = 0; count > 0; count--)
		CHECK(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
}

FRAME long long time_alone(long long count)
{
	long long start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);

	for (char byte = 0; count > 0; count--)
		CHECK(write(own[1], &byte, 1) == 1 && read(own[0], &byte, 1) == 1);
	return now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
}

static long count_switches(void)
{
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

int main(int argc, char **argv)
{
	long long count = argument(argc, argv, 1, 100000);

	CHECK(pipe(there) == 0 && pipe(back) == 0 && pipe(own) == 0);
	pin_to_cpu(sched_getcpu());
	start_thread("pong", pong, NULL);

	await_start();
	do {
		long switches = count_switches();
		long long start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
		ping(count);
		long long cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
		switches = count_switches() - switches;
		dprintf(STDOUT_FILENO, "{\"cpu_ns\":%lld,\"switches\":%ld,\"alone_ns\":%lld}\n", cpu_ns, switches,
			time_alone(count));
	} while (await_line());
}
