/* oversleep [NAPS]: naps for 30 ms at a time on one CPU with a rival, and reports how long it asked for and got. */
#include "workload.h"

#define NAP (30 * MS)

static volatile bool is_done;

FRAME static void *rival(void *unused)
{
	while (!is_done)
		spin(SPINS_PER_CLOCK_READ);
	return unused;
}

FRAME static long long doze(void)
{
	long long start_ns = now_ns(CLOCK_MONOTONIC);
	nap(NAP);
	return now_ns(CLOCK_MONOTONIC) - start_ns;
}

int main(int argc, char **argv)
{
	long long naps = argument(argc, argv, 1, 40), slept_ns = 0;

	pin_to_cpu(sched_getcpu());
	await_start();
	pthread_t thread = start_thread("rival", rival, NULL);
	/* Such a thread never preempts another when it wakes, so it oversleeps by the rest of the rival's slice. */
	CHECK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }) == 0);
	for (long long i = 0; i < naps; i++)
		slept_ns += doze();
	is_done = true;
	pthread_join(thread, NULL);
	dprintf(STDOUT_FILENO, "{\"asked_us\":%lld,\"overslept_us\":%lld}\n", naps * NAP / US,
		(slept_ns - naps * NAP) / US);
	await_line();
	return 0;
}
