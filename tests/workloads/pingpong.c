/* pingpong COUNT: for each line on stdin, two threads on one CPU pass a byte back and forth that many times. */
#include <sys/resource.h>

#include "workload.h"

static int there[2], back[2];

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

static long count_switches(void)
{
	struct rusage usage;
	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

int main(int argc, char **argv)
{
	CHECK(pipe(there) == 0 && pipe(back) == 0);
	pin_to_cpu(sched_getcpu());
	start_thread("pong", pong, NULL);

	await_start();
	do {
		long switches = count_switches();
		long long start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
		ping(argument(argc, argv, 1, 100000));
		dprintf(STDOUT_FILENO, "{\"cpu_ns\":%lld,\"switches\":%ld}\n",
			now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns, count_switches() - switches);
	} while (await_line());
}
