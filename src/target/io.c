#include "target/io.h"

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
	struct target_job job;
	int result;
};

struct target_io {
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

static struct worker *add_worker(struct target_io *io)
{
	struct worker *worker = io->count < MAX_WORKERS ? calloc(1, sizeof(*worker)) : NULL;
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
	io->workers[io->count++] = worker;
	return worker;
}

int target_io_new(struct target_io **ret)
{
	CLEANUP(free) struct target_io *io = calloc(1, sizeof(*io));
	if (!io || !add_worker(io))
		return -ENOMEM;
	*ret = TAKE(io);
	return 0;
}

void target_io_free(struct target_io *io)
{
	for (size_t i = 0; io && i < io->count; i++) {
		struct worker *worker = io->workers[i];
		pthread_mutex_lock(&worker->lock);
		worker->is_dismissed = true;
		pthread_cond_signal(&worker->changed);
		pthread_mutex_unlock(&worker->lock);
	}
	free(io);
}

/* NULL if the job would block where another already has, or if every worker is stuck. */
static struct worker *choose_worker(struct target_io *io, const struct target_job *job)
{
	struct worker *chosen = NULL;

	for (size_t i = 0; i < io->count; i++) {
		struct worker *worker = io->workers[i];
		pthread_mutex_lock(&worker->lock);
		bool is_idle = worker->state == WORKER_IDLE;
		pthread_mutex_unlock(&worker->lock);

		if (is_idle)
			chosen = chosen ? chosen : worker;
		else if ((job->pid && job->pid == worker->job.pid) || (job->inode && job->inode == worker->job.inode))
			return NULL;
	}
	return chosen ? chosen : add_worker(io);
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

int target_io_run(struct target_io *io, const struct target_job *job)
{
	struct worker *worker = choose_worker(io, job);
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
		io->timeouts++;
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

void target_io_close(struct target_io *io, int fd)
{
	int *data = malloc(sizeof(*data));
	if (!data) {
		close(fd);
		return;
	}

	/* With every worker stuck the descriptor is leaked, which is better than joining them. */
	*data = fd;
	if (target_io_run(io, &(struct target_job){ .run = close_descriptor, .abandon = free, .data = data }) == 0)
		free(data);
}

uint64_t target_io_timeouts(const struct target_io *io)
{
	return io->timeouts;
}
