/* Passes once through each thing that unwinders stumble on, in few instructions, for the stepper to follow.
 * With an argument it first sends itself SIGWINCH, so that the stepper can leave out the dynamic loader's start. */

#include <alloca.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

static volatile long sink;

FRAME static void leaf(volatile char *bytes)
{
	sink += *bytes;
}

FRAME static void sized_at_run_time(size_t size)
{
	char *bytes = alloca(size);
	memset(bytes, 1, size);
	leaf(bytes);
}

/* Both realigned and of variable size, which takes DWARF expressions on x86. */
FRAME static void realigned(size_t size, long b, long c, long d, long e, long f, long on_stack)
{
	_Alignas(64) char aligned[64] = { (char)(b + c + d + e + f) };
	char *bytes = alloca(size);
	*bytes = (char)on_stack;
	leaf(aligned);
	leaf(bytes);
}

/* Several epilogues, so the table remembers and restores its state. */
FRAME static long branches(long depth)
{
	if (depth == 0)
		return now_ns(CLOCK_MONOTONIC_COARSE);
	long first = branches(depth - 1);
	if (depth & 1)
		return first + depth;
	return branches(depth / 4) ^ first;
}

FRAME static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

FRAME static void on_signal(int number)
{
	sized_at_run_time(number);
	if (number == SIGUSR1)
		kill(getpid(), SIGUSR2);
}

FRAME static void *in_thread(void *context)
{
	sink += branches(2);
	return context;
}

FRAME static void with_child(void)
{
	pid_t child = vfork();
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

FRAME static void at_exit(void)
{
	sink += branches(1);
}

FRAME _Noreturn static void never_returns(void)
{
	exit(0);
}

__attribute__((constructor)) static void constructor(void)
{
	sink += branches(1);
}

int main(int argc, char **argv)
{
	int numbers[] = { 3, 1, 2 };
	pthread_t thread;

	if (argc > 1)
		syscall(SYS_kill, syscall(SYS_getpid), SIGWINCH);
	atexit(at_exit);
	signal(SIGUSR1, on_signal);
	signal(SIGUSR2, on_signal);

	sized_at_run_time(strlen(argv[0]));
	realigned(argc, 2, 3, 4, 5, 6, 7);
	sink += branches(4);
	qsort(numbers, 3, sizeof(*numbers), compare);
	kill(getpid(), SIGUSR1);
	with_child();
	CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0);
	pthread_join(thread, NULL);
	never_returns();
}
