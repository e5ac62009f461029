/* Obeys one line at a time, and answers each:
 *   start NAME   starts a thread that works whenever told to; NAME is in hexadecimal. Answers its TID.
 *   work MS      each thread spends that much CPU time, in thread_work().
 *   fork MS      a child process does, in child_work().
 *   system MS    the main thread does, mostly in the kernel.
 *   sleepers N   starts that many threads that never wake.
 *   leave        the main thread exits, and another takes over. */
#include <fcntl.h>
#include <semaphore.h>
#include <sys/wait.h>

#include "workload.h"

#define MAX_WORKERS 32
#define SLEEPER_STACK_BYTES (128 * 1024)

static struct worker {
	sem_t told;
	pid_t tid;
} workers[MAX_WORKERS];
static int worker_count;
static sem_t done;
static long long work_ns;

FRAME void thread_work(void)
{
	burn(work_ns);
}

FRAME void child_work(void)
{
	burn(work_ns);
}

FRAME void system_work(void)
{
	static char buffer[1 << 16];
	int fd = open("/dev/urandom", O_RDONLY);
	for (long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + work_ns; now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		CHECK(read(fd, buffer, sizeof(buffer)) > 0);
	close(fd);
}

FRAME void *run_worker(void *context)
{
	struct worker *worker = context;
	for (worker->tid = gettid();; thread_work()) {
		sem_post(&done);
		sem_wait(&worker->told);
	}
	return NULL;
}

FRAME void *run_sleeper(void *context)
{
	sem_post(&done);
	for (;;)
		pause();
	return context;
}

static int start_worker(const char *hexadecimal)
{
	unsigned char name[16] = { 0 };
	for (size_t i = 0; i < sizeof(name) - 1 && 2 * i < strlen(hexadecimal); i++)
		sscanf(hexadecimal + 2 * i, "%2hhx", &name[i]);

	CHECK(worker_count < MAX_WORKERS);
	struct worker *worker = &workers[worker_count++];
	sem_init(&worker->told, 0, 0);
	start_thread((const char *)name, run_worker, worker);
	sem_wait(&done);
	return worker->tid;
}

static void start_sleepers(int count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SLEEPER_STACK_BYTES);
	pthread_attr_setguardsize(&attributes, 0);
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&thread, &attributes, run_sleeper, NULL) == 0);
	for (int i = 0; i < count; i++)
		sem_wait(&done);
}

static void work_in_child(void)
{
	if (fork() == 0) {
		child_work();
		_exit(0);
	}
	wait(NULL);
}

FRAME void *obey(void *context)
{
	char line[128], verb[16], value[64] = "";

	while (fgets(line, sizeof(line), stdin) && sscanf(line, "%15s %63s", verb, value) >= 1) {
		int answer = 0;
		work_ns = atoll(value) * MS;
		if (strcmp(verb, "start") == 0) {
			answer = start_worker(value);
		} else if (strcmp(verb, "work") == 0) {
			for (int i = 0; i < worker_count; i++) {
				sem_post(&workers[i].told);
				sem_wait(&done);
			}
		} else if (strcmp(verb, "fork") == 0) {
			work_in_child();
		} else if (strcmp(verb, "system") == 0) {
			system_work();
		} else if (strcmp(verb, "sleepers") == 0) {
			start_sleepers(atoi(value));
		} else {
			dprintf(STDOUT_FILENO, "0\n");
			start_thread("heir", obey, context);
			pthread_exit(NULL);
		}
		dprintf(STDOUT_FILENO, "%d\n", answer);
	}
	exit(0);
}

int main(void)
{
	sem_init(&done, 0, 0);
	dprintf(STDOUT_FILENO, "ready\n");
	obey(NULL);
}
