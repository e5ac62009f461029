#include "proc/access.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

#define MAX_WORKERS 64
#define BLOCKED_DEADLINE_NS (150 * NS_PER_MS)
/* A worker that is only waiting for a CPU is given longer. */
#define RUNNABLE_DEADLINE_NS (5 * NS_PER_SECOND)
#define STAT_BYTES 128

enum worker_state {
	WORKER_IDLE,
	WORKER_BUSY,
	WORKER_STUCK,
};

struct worker {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	enum worker_state state;
	/* Set by the owner as it lets go; the worker then frees itself. */
	bool is_dismissed;
	pid_t tid;
	struct access_job job;
	int result;
};

struct access {
	struct worker *workers[MAX_WORKERS];
	size_t count;
	uint64_t timeouts;
};

static void worker_free(struct worker *worker)
{
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	free(worker);
}

/* A thread that is woken while the lock is held may run at once, only to wait for that. */
static void announce(struct worker *worker)
{
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->changed);
	pthread_mutex_lock(&worker->lock);
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	pthread_mutex_lock(&worker->lock);
	worker->tid = gettid();
	while (!worker->is_dismissed || worker->state != WORKER_IDLE) {
		if (worker->state == WORKER_IDLE) {
			pthread_cond_wait(&worker->changed, &worker->lock);
			continue;
		}
		pthread_mutex_unlock(&worker->lock);
		int result = worker->job.run(worker->job.data);
		pthread_mutex_lock(&worker->lock);
		if (worker->state == WORKER_STUCK) {
			pthread_mutex_unlock(&worker->lock);
			worker->job.abandon(worker->job.data);
			pthread_mutex_lock(&worker->lock);
		}
		/* -ETIMEDOUT from the job itself must not read as a change of owner. */
		worker->result = result == -ETIMEDOUT ? -EIO : result;
		worker->state = WORKER_IDLE;
		announce(worker);
	}
	pthread_mutex_unlock(&worker->lock);
	worker_free(worker);
	return NULL;
}

static struct worker *add_worker(struct access *access)
{
	struct worker *worker = access->count < MAX_WORKERS ? calloc(1, sizeof(*worker)) : NULL;
	pthread_t thread;

	if (!worker)
		return NULL;
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->changed, NULL);
	if (thread_start(&thread, "worker", work, worker)) {
		worker_free(worker);
		return NULL;
	}
	pthread_detach(thread);
	access->workers[access->count++] = worker;
	return worker;
}

int access_new(struct access **ret)
{
	CLEANUP(free) struct access *access = calloc(1, sizeof(*access));
	if (!access || !add_worker(access))
		return -ENOMEM;
	*ret = TAKE(access);
	return 0;
}

void access_free(struct access *access)
{
	for (size_t i = 0; access && i < access->count; i++) {
		struct worker *worker = access->workers[i];
		pthread_mutex_lock(&worker->lock);
		worker->is_dismissed = true;
		pthread_cond_signal(&worker->changed);
		pthread_mutex_unlock(&worker->lock);
	}
	free(access);
}

/* NULL if the job would block where another already has, or if every worker is stuck. */
static struct worker *choose_worker(struct access *access, const struct access_job *job)
{
	struct worker *chosen = NULL;

	for (size_t i = 0; i < access->count; i++) {
		struct worker *worker = access->workers[i];
		pthread_mutex_lock(&worker->lock);
		bool is_idle = worker->state == WORKER_IDLE;
		pthread_mutex_unlock(&worker->lock);

		if (is_idle)
			chosen = chosen ? chosen : worker;
		else if ((job->pid && job->pid == worker->job.pid) || (job->inode && job->inode == worker->job.inode))
			return NULL;
	}
	return chosen ? chosen : add_worker(access);
}

static bool is_runnable(pid_t tid)
{
	char path[STAT_BYTES], stat[STAT_BYTES];

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	return !tid || file_read_start(path, stat, sizeof(stat)) < 0 || strstr(stat, ") R ");
}

static void await_worker(struct worker *worker)
{
	uint64_t start_ns = clock_monotonic_ns();

	for (uint64_t waited_ns = BLOCKED_DEADLINE_NS;; waited_ns += BLOCKED_DEADLINE_NS) {
		struct timespec deadline = clock_to_timespec(start_ns + waited_ns);
		while (worker->state == WORKER_BUSY &&
		       pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &deadline) == 0)
			continue;
		if (worker->state != WORKER_BUSY || waited_ns >= RUNNABLE_DEADLINE_NS)
			return;

		pid_t tid = worker->tid;
		pthread_mutex_unlock(&worker->lock);
		bool is_blocked = !is_runnable(tid);
		pthread_mutex_lock(&worker->lock);
		if (is_blocked)
			return;
	}
}

int access_run(struct access *access, const struct access_job *job)
{
	struct worker *worker = choose_worker(access, job);
	if (!worker) {
		job->abandon(job->data);
		return -ETIMEDOUT;
	}

	pthread_mutex_lock(&worker->lock);
	worker->job = *job;
	worker->state = WORKER_BUSY;
	announce(worker);
	await_worker(worker);

	int result = worker->result;
	if (worker->state == WORKER_BUSY) {
		worker->state = WORKER_STUCK;
		access->timeouts++;
		result = -ETIMEDOUT;
	}
	pthread_mutex_unlock(&worker->lock);
	return result;
}

static int close_descriptor(void *data)
{
	close(*(int *)data);
	return 0;
}

void access_close(struct access *access, int fd)
{
	int *data = malloc(sizeof(*data));
	if (!data) {
		close(fd);
		return;
	}

	/* With every worker stuck the descriptor is leaked, which is better than joining them. */
	*data = fd;
	if (access_run(access, &(struct access_job){ .run = close_descriptor, .abandon = free, .data = data }) == 0)
		free(data);
}

uint64_t access_timeouts(const struct access *access)
{
	return access->timeouts;
}
