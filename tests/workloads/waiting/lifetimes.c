/* A sleeper, a napper and two rivals for one CPU, from before the start; and after it, threads that are born and die.
 */
#include "workload.h"

#define BRIEF_THREADS 3
#define BRIEF_NS (400 * MS)

static volatile bool is_over;
static int shared_cpu;

FRAME static void *sleep_through(void *context)
{
	pause();
	return context;
}

FRAME static void *nap_often(void *context)
{
	for (;;)
		nap(300 * US);
	return context;
}

FRAME static void *rival(void *context)
{
	pin_to_cpu(shared_cpu);
	while (!is_over)
		spin(SPINS_PER_CLOCK_READ);
	return sleep_through(context);
}

/* It reports when it was born, from the time that it has since spent running and waiting to, and when it ends. */
FRAME static void *live_briefly(void *context)
{
	long long before_ns, now, waited_ns;
	char line[128] = "", *rest;

	do {
		FILE *file = fopen("/proc/thread-self/schedstat", "r");
		before_ns = now_ns(CLOCK_REALTIME);
		CHECK(file && fgets(line, sizeof(line), file));
		strtoll(line, &rest, 10);
		waited_ns = atoll(rest) + now_ns(CLOCK_THREAD_CPUTIME_ID);
		now = now_ns(CLOCK_REALTIME);
		fclose(file);
	} while (now - before_ns > MS);

	burn(100 * MS);
	nap(BRIEF_NS);
	dprintf(STDOUT_FILENO, "{\"tid\":%d,\"born_ns\":%lld,\"died_ns\":%lld,\"cpu_ns\":%lld}\n", gettid(),
		now - waited_ns, now_ns(CLOCK_REALTIME), now_ns(CLOCK_THREAD_CPUTIME_ID));
	return context;
}

int main(void)
{
	shared_cpu = sched_getcpu();
	start_thread("sleeper", sleep_through, NULL);
	start_thread("napper", nap_often, NULL);
	start_thread("rival1", rival, NULL);
	start_thread("rival2", rival, NULL);
	await_start();
	for (int i = 0; i < BRIEF_THREADS; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, live_briefly, NULL) == 0);
		pthread_join(thread, NULL);
	}
	is_over = true;
	dprintf(STDOUT_FILENO, "{}\n");
	await_line();
	return 0;
}
