/* contend locks|pipe|kernel [ROUNDS]: waits that another task is known to end. */
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define HOLD_NS (2 * MS)
#define POPULATED_BYTES (8 << 20)

static pthread_mutex_t hot_lock = PTHREAD_MUTEX_INITIALIZER, cool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t idle_condition = PTHREAD_COND_INITIALIZER;
static long rounds;

struct rivalry {
	pthread_mutex_t *lock;
	long long hold_ns;
	sem_t held, done;
	long long blocked_ns;
};

static long long run_delay_ns(void)
{
	char line[128] = "";
	FILE *file = fopen("/proc/thread-self/schedstat", "r");

	CHECK(file && fgets(line, sizeof(line), file));
	fclose(file);
	return atoll(line + strcspn(line, " "));
}

FRAME static void *hold_lock(void *context)
{
	struct rivalry *rivalry = context;

	for (long round = 0; round < rounds; round++) {
		pthread_mutex_lock(rivalry->lock);
		sem_post(&rivalry->held);
		nap(rivalry->hold_ns);
		pthread_mutex_unlock(rivalry->lock);
		sem_wait(&rivalry->done);
	}
	return NULL;
}

FRAME static void take_lock(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
}

FRAME static void *want_lock(void *context)
{
	struct rivalry *rivalry = context;

	for (long round = 0; round < rounds; round++) {
		sem_wait(&rivalry->held);
		long long delay_ns = run_delay_ns(), start_ns = now_ns(CLOCK_MONOTONIC);
		take_lock(rivalry->lock);
		long long waited_ns = now_ns(CLOCK_MONOTONIC) - start_ns - (run_delay_ns() - delay_ns);
		rivalry->blocked_ns += waited_ns > 0 ? waited_ns : 0;
		sem_post(&rivalry->done);
	}
	return NULL;
}

FRAME static void *idle(void *context)
{
	pthread_mutex_lock(&idle_lock);
	while (pthread_cond_wait(&idle_condition, &idle_lock) == 0)
		continue;
	return context;
}

static void contend_for_locks(void)
{
	struct rivalry rivalries[] = { { .lock = &hot_lock, .hold_ns = 3 * HOLD_NS },
				       { .lock = &cool_lock, .hold_ns = HOLD_NS } };
	pthread_t threads[4];

	start_thread("idler", idle, NULL);
	for (size_t i = 0; i < 2; i++) {
		sem_init(&rivalries[i].held, 0, 0);
		sem_init(&rivalries[i].done, 0, 0);
		threads[2 * i] = start_thread("holder", hold_lock, &rivalries[i]);
		threads[2 * i + 1] = start_thread("waiter", want_lock, &rivalries[i]);
	}
	for (size_t i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	dprintf(STDOUT_FILENO, "{\"hot_lock\":%lld,\"cool_lock\":%lld}\n", rivalries[0].blocked_ns / US,
		rivalries[1].blocked_ns / US);
}

FRAME static void write_slowly(int fd)
{
	for (long round = 0; round < rounds; round++) {
		nap(HOLD_NS);
		CHECK(write(fd, "", 1) == 1);
	}
}

FRAME static void read_pipe(int fd)
{
	char byte;

	for (long round = 0; round < rounds; round++)
		CHECK(read(fd, &byte, 1) == 1);
}

static void contend_over_pipe(void)
{
	int ends[2];

	CHECK(pipe(ends) == 0);
	if (fork() == 0) {
		prctl(PR_SET_NAME, "writer");
		write_slowly(ends[1]);
		_exit(0);
	}
	read_pipe(ends[0]);
	wait(NULL);
	dprintf(STDOUT_FILENO, "{}\n");
}

FRAME static void *remap(void *context)
{
	for (long round = 0; round < rounds; round++)
		munmap(mmap(NULL, POPULATED_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       POPULATED_BYTES);
	return context;
}

static void contend_in_kernel(void)
{
	pthread_t threads[] = { start_thread("mapper", remap, NULL), start_thread("mapper", remap, NULL),
				start_thread("mapper", remap, NULL) };

	for (size_t i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	dprintf(STDOUT_FILENO, "{}\n");
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	rounds = argument(argc, argv, 2, 100);
	await_start();
	if (strcmp(argv[1], "locks") == 0)
		contend_for_locks();
	else if (strcmp(argv[1], "pipe") == 0)
		contend_over_pipe();
	else
		contend_in_kernel();
	await_line();
	return 0;
}
