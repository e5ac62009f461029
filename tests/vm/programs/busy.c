/* A whole container image in one static program. One thread works in bursts; another sleeps for ever.
 * With an argument it only sleeps, as a pod's sandbox does. */
#include <pthread.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define ROUNDS_PER_BURST 2000000
#define REST_US 50000

static volatile unsigned long sink;

static NOINLINE void busy_inner(void)
{
	for (long i = 0; i < ROUNDS_PER_BURST; i++)
		sink += i;
}

static NOINLINE void busy_outer(void)
{
	busy_inner();
	usleep(REST_US);
	sink++;
}

static NOINLINE void *busy_sleeper(void *unused)
{
	while (pause())
		sink++;
	return unused;
}

int main(int argc, __attribute__((unused)) char **argv)
{
	pthread_t thread;
	if (argc > 1)
		return !!busy_sleeper(NULL);
	if (pthread_create(&thread, NULL, busy_sleeper, NULL))
		return 1;
	for (;;)
		busy_outer();
}
