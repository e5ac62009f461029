/* delicate: does, around calls of the allocator, each thing that a probe could break, and prints how it went. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <new>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

#define STACK_BYTES (256 << 10)
#define ROUNDS 300

static void *volatile sink;
static volatile int signals, destructors;
static volatile bool is_done;

static void *map(size_t bytes)
{
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void map_and_unmap(void)
{
	munmap(map(4096), 4096);
}

static void handle(void (*handler)(int), int flags)
{
	struct sigaction action = {};
	action.sa_handler = handler;
	action.sa_flags = flags;
	sigaction(SIGPROF, &action, NULL);
}

/* Runs `body` in a thread, and interrupts it ROUNDS times. */
static void interrupt(void *(*body)(void *), void *argument)
{
	signals = is_done = 0;
	pthread_t thread = start_thread("interrupted", body, argument);
	for (int round = 0; round < ROUNDS; round++) {
		pthread_kill(thread, SIGPROF);
		do
			nap(20 * US);
		while (signals <= round);
	}
	is_done = true;
	pthread_join(thread, NULL);
}

/* The signal stack is mapped first, so it lies above the thread's own. */
static void signal_stack(void)
{
	handle([](int) { map_and_unmap(), signals++; }, SA_ONSTACK);
	interrupt(
		[](void *memory) -> void * {
			stack_t stack = { memory, 0, STACK_BYTES };
			sigaltstack(&stack, NULL);
			while (!is_done)
				free(sink = malloc(100));
			return NULL;
		},
		map(STACK_BYTES));
	printf("signal stack: %d signals\n", signals);
}

static ucontext_t greens[2], scheduler;
static int running;

static void green(void)
{
	while (!is_done)
		map_and_unmap();
}

/* Two green threads that a signal switches between, wherever they are. */
static void green_threads(void)
{
	handle([](int) { running ^= 1, signals++, swapcontext(&greens[!running], &greens[running]); }, 0);
	sigset_t profile;
	sigemptyset(&profile);
	sigaddset(&profile, SIGPROF);
	for (ucontext_t &context : greens) {
		getcontext(&context);
		context.uc_stack = { map(STACK_BYTES), 0, STACK_BYTES };
		context.uc_link = &scheduler;
		context.uc_sigmask = profile;
		makecontext(
			&context,
			[] {
				sigset_t none;
				sigemptyset(&none);
				pthread_sigmask(SIG_SETMASK, &none, NULL);
				green();
			},
			0);
	}
	pthread_sigmask(SIG_BLOCK, &profile, NULL);
	interrupt([](void *) -> void * { return swapcontext(&scheduler, &greens[0]), nullptr; }, NULL);
	pthread_sigmask(SIG_UNBLOCK, &profile, NULL);
	printf("green threads: %d switches\n", signals);
}

static void exceptions(void)
{
	volatile size_t too_much = 1UL << 60;
	int caught = 0;

	for (int round = 0; round < ROUNDS; round++) {
		try {
			sink = new char[too_much];
		} catch (const std::bad_alloc &) {
			caught++;
		}
	}
	printf("exceptions: %d caught\n", caught);
}

struct Guard {
	~Guard()
	{
		destructors++;
	}
};

FRAME static void map_for_good(void (*volatile work)(void))
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (;;)
		work();
}

/* The thread spends nearly all its time in the system call, so that is where it is cancelled. */
static void cancellation(void)
{
	for (int round = 0; round < 10; round++) {
		static volatile bool has_begun;
		has_begun = false;
		pthread_t thread = start_thread(
			"cancelled",
			[](void *) -> void * {
				Guard guard;
				map_for_good([] {
					static void *place = map(8 << 20);
					sink = mmap(place, 8 << 20, PROT_READ | PROT_WRITE,
						    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE | MAP_FIXED, -1, 0);
					has_begun = true;
				});
				return NULL;
			},
			NULL);
		while (!has_begun)
			nap(100 * US);
		pthread_cancel(thread);
		pthread_join(thread, NULL);
	}
	printf("cancellation: %d destructors\n", destructors);
}

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void seccomp(void)
{
	sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
		ALLOW(write),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(brk),
		ALLOW(madvise),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	for (int round = 0; round < ROUNDS; round++)
		free(sink = malloc(100)), map_and_unmap();
	printf("seccomp: alive\n");
}

int main(void)
{
	setvbuf(stdout, NULL, _IONBF, 0);
	await_start();
	signal_stack();
	green_threads();
	exceptions();
	cancellation();
	seccomp();
	_exit(7);
}
