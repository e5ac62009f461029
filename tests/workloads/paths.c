/* paths burn|nap COUNT [MICROSECONDS]: goes down COUNT different call paths, which spell their number in binary as
 * calls to zero() and one(), lowest bit first. At the end of each it works, or leaves the CPU. */
#include <sys/resource.h>

#include "workload.h"

#define BITS 16
#define SPINS_PER_STEP 40000

static bool napping;
static long long leaf_ns;

static long count_switches(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

FRAME void leaf(void)
{
	if (napping) {
		/* A short nap can be over before the thread has left the CPU. */
		for (long before = count_switches(), ns = leaf_ns; count_switches() == before; ns *= 2)
			nap(ns);
		return;
	}
	for (long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + leaf_ns; now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		spin(SPINS_PER_STEP);
}

void zero(unsigned path, int left);
void one(unsigned path, int left);

INLINE void descend(unsigned path, int left)
{
	if (left == 0)
		leaf();
	else if (path & 1)
		one(path >> 1, left - 1);
	else
		zero(path >> 1, left - 1);
}

FRAME void zero(unsigned path, int left)
{
	descend(path, left);
}

FRAME void one(unsigned path, int left)
{
	descend(path, left);
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	napping = strcmp(argv[1], "nap") == 0;
	leaf_ns = argument(argc, argv, 3, 200) * US;
	prctl(PR_SET_TIMERSLACK, 1);

	await_start();
	do {
		long long start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
		for (unsigned path = 0; path < (unsigned)atoi(argv[2]); path++)
			descend(path, BITS);
		dprintf(STDOUT_FILENO, "{\"cpu_ns\":%lld}\n", now_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
	} while (await_line());
}
