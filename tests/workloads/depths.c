/* depths PLACE [DEPTH]: works, and then sleeps, at a place in the stack that is hard to unwind from. */

#include <signal.h>
#include <ucontext.h>

#include "workload.h"

#define WORK_NS (150 * MS)
#define NAP_NS (20 * MS)
#define OWN_STACK_BYTES (256 * 1024)

static long depth;
static char own_stack[OWN_STACK_BYTES];

FRAME static void work(void)
{
	burn(WORK_NS);
	nap(NAP_NS);
}

FRAME static void recurse(long levels)
{
	if (levels > 1)
		recurse(levels - 1);
	else
		work();
}

FRAME static void recursion(void)
{
	recurse(depth);
}

FRAME static void large_frame(void)
{
	volatile char untouched[depth];
	untouched[0] = 0;
	work();
	(void)untouched[0];
}

FRAME static void on_signal(int number)
{
	work();
	(void)number;
}

FRAME static void handler(void)
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
}

FRAME static void alternate_stack(void)
{
	sigaltstack(&(stack_t){ .ss_sp = own_stack, .ss_size = sizeof(own_stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
}

FRAME _Noreturn static void leave(void)
{
	work();
	exit(0);
}

/* Its return address is that of whatever follows it in the file. */
FRAME static void no_return(void)
{
	leave();
}

FRAME static void vdso(void)
{
	for (long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + WORK_NS; now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		for (int i = 0; i < 10000; i++)
			now_ns(CLOCK_MONOTONIC);
}

FRAME static void stub(void)
{
	for (long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + WORK_NS; now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		for (int i = 0; i < 100000; i++)
			pthread_getconcurrency();
}

#ifdef __GLIBC__
FRAME static void coroutine(void)
{
	ucontext_t inside, outside;

	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = own_stack, .ss_size = sizeof(own_stack) };
	inside.uc_link = &outside;
	makecontext(&inside, work, 0);
	swapcontext(&outside, &inside);
}
#else
#define coroutine abort
#endif

static void *end_soon(void *unused)
{
	nap(WORK_NS);
	_exit(0);
	return unused;
}

/* Waits for itself, until another thread ends the process. */
FRAME static void mutex(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	start_thread("timer", end_soon, NULL);
	pthread_mutex_lock(&lock);
	pthread_mutex_lock(&lock);
}

FRAME static void innocent(void)
{
	work();
}

/* Its return address becomes an address inside a function that never ran. */
FRAME static void corrupt(void)
{
	void *volatile *slot = (void *volatile *)__builtin_frame_address(0) + 1;
	void *sound = *slot;

	*slot = (char *)innocent + 1;
	work();
	*slot = sound;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} places[] = {
		{ "recursion", recursion }, { "large_frame", large_frame }, { "handler", handler },
		{ "no_return", no_return }, { "coroutine", coroutine },     { "alternate_stack", alternate_stack },
		{ "vdso", vdso },           { "corrupt", corrupt },         { "stub", stub },
		{ "mutex", mutex },
	};

	depth = argument(argc, argv, 2, 1);
	await_start();
	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++)
		if (argc > 1 && strcmp(argv[1], places[i].name) == 0)
			places[i].run();
	return 0;
}
