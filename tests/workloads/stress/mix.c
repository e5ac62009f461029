/* mix random|cycle COUNT SHORT_US LONG_US: one thread takes COUNT naps of two lengths. */
#include "workload.h"

INLINE long long timed_nap(long long ns)
{
	long long start_ns = now_ns(CLOCK_MONOTONIC), start_cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
	nap(ns);
	long long cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
	return now_ns(CLOCK_MONOTONIC) - start_ns - cpu_ns;
}

FRAME long long shorter(long long ns)
{
	return timed_nap(ns);
}

FRAME long long longer(long long ns)
{
	return timed_nap(ns);
}

int main(int argc, char **argv)
{
	CHECK(argc == 5);
	bool at_random = strcmp(argv[1], "random") == 0;
	long long shorter_ns = 0, longer_ns = 0;

	prctl(PR_SET_TIMERSLACK, 1);
	await_start();
	for (long long i = atoll(argv[2]); i > 0; i--) {
		if ((at_random ? random() : i) % 2)
			shorter_ns += shorter(atoll(argv[3]) * US);
		else
			longer_ns += longer(atoll(argv[4]) * US);
	}
	dprintf(STDOUT_FILENO, "{\"shorter\":%lld,\"longer\":%lld}\n", shorter_ns, longer_ns);
	await_line();
}
