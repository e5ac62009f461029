/* spoil deep|remap|sleepers COUNT: from the first line on and for good, is a load that costs a profiler much.
 *   deep      COUNT threads, each 1,000 frames deep, that work a little and nap
 *   remap     maps and unmaps its own code COUNT times a second
 *   sleepers  COUNT threads that never wake */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "workload.h"

#define DEPTH 1000
#define REMAP_BURSTS_A_SECOND 100
#define SMALL_STACK_BYTES (64 * 1024)

FRAME void go_deep(int left)
{
	volatile char room[64];

	if (left)
		go_deep(left - 1);
	for (room[0] = !left; room[0]; nap(20 * MS))
		spin(20000);
}

FRAME void *run_deep(void *context)
{
	go_deep(DEPTH);
	return context;
}

FRAME void *run_sleeper(void *context)
{
	while (pause())
		continue;
	return context;
}

FRAME void remap(long long a_second)
{
	int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	for (long long start_ns = now_ns(CLOCK_MONOTONIC), done = 0;; nap(1000 * MS / REMAP_BURSTS_A_SECOND))
		for (long long due = (now_ns(CLOCK_MONOTONIC) - start_ns) / MS * a_second / 1000; done < due; done++)
			munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, self, done % 2 * getpagesize()), 1);
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	bool is_deep = strcmp(argv[1], "deep") == 0, remaps = strcmp(argv[1], "remap") == 0;
	pthread_attr_t attributes;
	pthread_t thread;

	await_start();
	pthread_attr_init(&attributes);
	if (!is_deep)
		pthread_attr_setstacksize(&attributes, MAX(SMALL_STACK_BYTES, PTHREAD_STACK_MIN));
	for (long long i = 0; !remaps && i < atoll(argv[2]); i++)
		CHECK(pthread_create(&thread, &attributes, is_deep ? run_deep : run_sleeper, NULL) == 0);
	dprintf(STDOUT_FILENO, "{}\n");
	if (remaps)
		remap(atoll(argv[2]));
	run_sleeper(NULL);
}
