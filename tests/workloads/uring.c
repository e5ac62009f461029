/* uring [MS]: spends that much CPU time in each of three places that are easily missed: a worker thread that io_uring
 * starts, threads that live for 2 ms, and its own main thread. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

#define BRIEF (2 * MS)

static char buffer[1 << 20];

static void *map_ring(int ring, off_t part)
{
	void *memory = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
	CHECK(memory != MAP_FAILED);
	return memory;
}

static long long others_cpu_ns(void)
{
	return now_ns(CLOCK_PROCESS_CPUTIME_ID) - now_ns(CLOCK_THREAD_CPUTIME_ID);
}

FRAME static long long read_in_worker(long long ns)
{
	struct io_uring_params layout = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout), noise = open("/dev/urandom", O_RDONLY);
	CHECK(ring >= 0 && noise >= 0);

	_Atomic unsigned *words = map_ring(ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = map_ring(ring, IORING_OFF_SQES);
	long long before_ns = others_cpu_ns();
	while (others_cpu_ns() - before_ns < ns) {
		request->opcode = IORING_OP_READ;
		request->flags = IOSQE_ASYNC;
		request->fd = noise;
		request->addr = (uintptr_t)buffer;
		request->len = sizeof(buffer);
		words[layout.sq_off.tail / sizeof(*words)]++;
		CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
		words[layout.cq_off.head / sizeof(*words)]++;
	}
	return others_cpu_ns() - before_ns;
}

FRAME static void *live_briefly(void *unused)
{
	burn(BRIEF);
	return unused;
}

int main(int argc, char **argv)
{
	long long each_ns = argument(argc, argv, 1, 300) * MS;

	await_start();
	long long start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID), worker_ns = read_in_worker(each_ns);
	for (long long left_ns = each_ns; left_ns > 0; left_ns -= BRIEF) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, live_briefly, NULL) == 0 && pthread_join(thread, NULL) == 0);
	}
	burn(each_ns);
	dprintf(STDOUT_FILENO, "{\"worker_ns\":%lld,\"all_ns\":%lld}\n", worker_ns,
		now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
	await_line();
	return 0;
}
