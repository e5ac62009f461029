#include "target/io.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

#define MAX_WORKERS 256
#define MAX_STUCK_PER_DEVICE 4
#define BLOCKED_DEADLINE_NS (150 * NS_PER_MS)
/* A worker that is computing, or only waiting for a CPU, is given longer. */
#define RUNNABLE_DEADLINE_NS (5 * NS_PER_SECOND)
#define LOOK_INTERVAL_NS (25 * NS_PER_MS)
#define IDLE_LIFE_NS (30 * NS_PER_SECOND)
#define STAT_BYTES 128

enum worker_state {
	WORKER_IDLE,
	WORKER_BUSY,
	/* The caller has yet to take the result. */
	WORKER_DONE,
	/* The caller has stopped waiting. */
	WORKER_STUCK,
	/* Closing descriptors on job.device, for which nobody waits. */
	WORKER_CLOSING,
};

struct worker {
	struct target_io *io;
	struct worker *next;
	pthread_t thread;
	pthread_cond_t changed;
	enum worker_state state;
	pid_t tid;
	struct target_job job;
	int result;
};

struct unclosed {
	int fd;
	uint64_t device;
};

/* The last to go, of the owner and the workers, frees it. */
struct target_io {
	struct turn *turn;
	uint64_t timeouts;

	pthread_mutex_t lock;
	struct worker *workers;
	size_t worker_count;
	ARRAY(struct unclosed) unclosed;
	bool has_owner;
};

static void unlock_or_free(struct target_io *io)
{
	bool is_last = !io->has_owner && !io->workers;

	pthread_mutex_unlock(&io->lock);
	if (!is_last)
		return;
	free(io->unclosed.items);
	free(io);
}

static bool wait_until(struct worker *worker, uint64_t time_ns)
{
	struct timespec deadline = clock_deadline(time_ns);

	return !pthread_cond_clockwait(&worker->changed, &worker->io->lock, CLOCK_MONOTONIC, &deadline);
}

/* A thread that is woken while the lock is held may run at once, only to wait for that. */
static void wake(struct worker *worker)
{
	pthread_mutex_unlock(&worker->io->lock);
	pthread_cond_signal(&worker->changed);
	pthread_mutex_lock(&worker->io->lock);
}

static void run_job(struct worker *worker)
{
	pthread_mutex_t *lock = &worker->io->lock;

	pthread_mutex_unlock(lock);
	int result = worker->job.run(worker->job.data);
	pthread_mutex_lock(lock);

	if (worker->state == WORKER_STUCK) {
		pthread_mutex_unlock(lock);
		worker->job.abandon(worker->job.data);
		pthread_mutex_lock(lock);
		worker->state = WORKER_IDLE;
		return;
	}
	/* -ETIMEDOUT from the job itself must not read as a change of owner. */
	worker->result = result == -ETIMEDOUT ? -EIO : result;
	worker->state = WORKER_DONE;
	wake(worker);
}

static void close_next(struct worker *worker)
{
	struct target_io *io = worker->io;

	ARRAY_FOREACH(unclosed, io->unclosed) {
		if (unclosed->device != worker->job.device)
			continue;
		int fd = unclosed->fd;
		*unclosed = io->unclosed.items[--io->unclosed.count];
		pthread_mutex_unlock(&io->lock);
		close(fd);
		pthread_mutex_lock(&io->lock);
		return;
	}
	worker->state = WORKER_IDLE;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct target_io *io = worker->io;

	pthread_mutex_lock(&io->lock);
	worker->tid = gettid();
	for (bool is_needed = true; (is_needed && io->has_owner) || worker->state != WORKER_IDLE;) {
		is_needed = true;
		if (worker->state == WORKER_BUSY || worker->state == WORKER_STUCK)
			run_job(worker);
		else if (worker->state == WORKER_CLOSING)
			close_next(worker);
		else
			is_needed = wait_until(worker, clock_monotonic_ns() + IDLE_LIFE_NS) || io->worker_count == 1;
	}

	struct worker **link = &io->workers;
	while (*link != worker)
		link = &(*link)->next;
	*link = worker->next;
	io->worker_count--;
	unlock_or_free(io);
	pthread_cond_destroy(&worker->changed);
	free(worker);
	return NULL;
}

/* NULL if there is none, and no other can be started. */
static struct worker *idle_worker(struct target_io *io)
{
	for (struct worker *worker = io->workers; worker; worker = worker->next)
		if (worker->state == WORKER_IDLE)
			return worker;

	CLEANUP(free) struct worker *worker = io->worker_count < MAX_WORKERS ? malloc(sizeof(*worker)) : NULL;
	if (!worker)
		return NULL;
	*worker = (struct worker){ .io = io, .next = io->workers, .changed = PTHREAD_COND_INITIALIZER };
	if (thread_start(&worker->thread, "worker", work, worker))
		return NULL;
	pthread_detach(worker->thread);
	io->worker_count++;
	return io->workers = TAKE(worker);
}

int target_io_new(struct turn *turn, struct target_io **ret)
{
	CLEANUP(target_io_free) struct target_io *io = malloc(sizeof(*io));
	if (!io)
		return -ENOMEM;

	*io = (struct target_io){ .turn = turn, .lock = PTHREAD_MUTEX_INITIALIZER, .has_owner = true };
	pthread_mutex_lock(&io->lock);
	bool has_worker = idle_worker(io);
	pthread_mutex_unlock(&io->lock);
	if (!has_worker)
		return -ENOMEM;
	*ret = TAKE(io);
	return 0;
}

void target_io_free(struct target_io *io)
{
	if (!io)
		return;
	pthread_mutex_lock(&io->lock);
	io->has_owner = false;
	for (struct worker *worker = io->workers; worker; worker = worker->next)
		pthread_cond_signal(&worker->changed);
	unlock_or_free(io);
}

struct turn *target_io_turn(const struct target_io *io)
{
	return io->turn;
}

static bool would_get_stuck(const struct target_io *io, const struct target_job *job)
{
	size_t on_device = 0;

	for (const struct worker *worker = io->workers; worker; worker = worker->next) {
		const struct target_job *stuck = &worker->job;
		if (worker->state != WORKER_STUCK)
			continue;
		if ((job->pid && job->pid == stuck->pid) ||
		    (job->inode && job->inode == stuck->inode && job->device == stuck->device))
			return true;
		on_device += job->device && job->device == stuck->device;
	}
	return on_device >= MAX_STUCK_PER_DEVICE;
}

static bool is_runnable(pid_t tid)
{
	char path[STAT_BYTES], stat[STAT_BYTES];

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	return !tid || file_read_start(path, stat, sizeof(stat)) < 0 || strstr(stat, ") R ");
}

static bool finishes_within(struct worker *worker, uint64_t time_ns)
{
	uint64_t until_ns = clock_monotonic_ns() + time_ns;

	while (worker->state == WORKER_BUSY && wait_until(worker, until_ns))
		continue;
	return worker->state != WORKER_BUSY;
}

/* Until the job is done, or has been blocked for too long. The caller does not hold the turn. */
static void await_slow_job(struct worker *worker)
{
	struct target_io *io = worker->io;
	uint64_t start_ns = clock_monotonic_ns(), blocked_ns = 0;
	clockid_t clock = CLOCK_MONOTONIC;

	pthread_getcpuclockid(worker->thread, &clock);
	for (uint64_t cpu_ns = clock_read_ns(clock); !finishes_within(worker, LOOK_INTERVAL_NS);) {
		pid_t tid = worker->tid;
		pthread_mutex_unlock(&io->lock);
		uint64_t idle_ns = is_runnable(tid) ? 0 : LOOK_INTERVAL_NS, now_cpu_ns = clock_read_ns(clock);
		pthread_mutex_lock(&io->lock);

		turn_spend(io->turn, MAX(idle_ns, now_cpu_ns - cpu_ns));
		cpu_ns = now_cpu_ns;
		blocked_ns += idle_ns;
		if (blocked_ns >= (worker->job.patience_ns ?: BLOCKED_DEADLINE_NS) ||
		    clock_monotonic_ns() - start_ns >= RUNNABLE_DEADLINE_NS || turn_is_ending(io->turn))
			return;
	}
}

int target_io_run(struct target_io *io, const struct target_job *job)
{
	pthread_mutex_lock(&io->lock);
	struct worker *worker = would_get_stuck(io, job) || turn_is_ending(io->turn) ? NULL : idle_worker(io);
	if (!worker) {
		pthread_mutex_unlock(&io->lock);
		job->abandon(job->data);
		return -ETIMEDOUT;
	}

	worker->job = *job;
	worker->state = WORKER_BUSY;
	wake(worker);
	bool is_slow = !finishes_within(worker, turn_time_left_ns(io->turn));
	if (is_slow) {
		turn_give_up(io->turn);
		await_slow_job(worker);
	}

	int result = worker->state == WORKER_DONE ? worker->result : -ETIMEDOUT;
	worker->state = worker->state == WORKER_DONE ? WORKER_IDLE : WORKER_STUCK;
	pthread_mutex_unlock(&io->lock);
	if (is_slow)
		turn_take(io->turn);
	io->timeouts += result == -ETIMEDOUT;
	return result;
}

void target_io_start(struct target_io *io, const struct target_job *job)
{
	pthread_mutex_lock(&io->lock);
	struct worker *worker = would_get_stuck(io, job) ? NULL : idle_worker(io);
	if (worker) {
		worker->job = *job;
		worker->state = WORKER_STUCK;
		pthread_cond_signal(&worker->changed);
	}
	pthread_mutex_unlock(&io->lock);
	if (!worker)
		job->abandon(job->data);
}

/* Asking for no field gets the device without a word to the file system. */
static uint64_t device_of(int fd)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status)
		       ? 0
		       : makedev(status.stx_dev_major, status.stx_dev_minor);
}

/* One worker closes all that is on a device, so a dead mount holds up one worker however many files it has. */
void target_io_close(struct target_io *io, int fd)
{
	struct unclosed unclosed = { fd, device_of(fd) };
	struct worker *worker;

	pthread_mutex_lock(&io->lock);
	for (worker = io->workers; worker; worker = worker->next)
		if (worker->state == WORKER_CLOSING && worker->job.device == unclosed.device)
			break;
	/* Without memory the descriptor is leaked, which is better than to risk waiting for good. */
	if (!ARRAY_PUSH(io->unclosed, unclosed) && !worker && (worker = idle_worker(io))) {
		worker->job = (struct target_job){ .device = unclosed.device };
		worker->state = WORKER_CLOSING;
		pthread_cond_signal(&worker->changed);
	}
	pthread_mutex_unlock(&io->lock);
}

uint64_t target_io_timeouts(const struct target_io *io)
{
	return io->timeouts;
}
