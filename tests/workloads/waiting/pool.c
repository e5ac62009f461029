/* A pool whose workers wait on one condition variable for jobs, and on another for the one gate that each job must
 * pass. Beside it are a pool that gets no jobs, and a thread that ticks. Each worker reports when it had work. Usage:
 * pool [ROUNDS] [CPU MICROSECONDS OF A JOB] */
#include "workload.h"

#define WORKERS 4
#define SPARES 6
#define JOBS_IN_ROUND 4
#define ROUND (100 * MS)
#define TIME_AT_GATE (12 * MS)
#define TICK (50 * MS)

struct queue {
	pthread_mutex_t mutex;
	pthread_cond_t filled;
	int jobs;
	long long filled_ns;
};

struct worker {
	struct queue *queue;
	long long job_cpu_ns;
	long long idle_since_ns;
	long long idle_ns;
	long long stalled_ns;
	long long longest_stall_ns;
	int stalls;
	int tid;
};

static struct {
	pthread_mutex_t mutex;
	pthread_cond_t opened;
	bool is_closed;
} gate = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false };

/* The names say nothing of what each wait is for. */
static FRAME void alpha(struct worker *worker)
{
	struct queue *queue = worker->queue;

	pthread_mutex_lock(&queue->mutex);
	worker->idle_since_ns = now_ns(CLOCK_MONOTONIC);
	while (!queue->jobs)
		pthread_cond_wait(&queue->filled, &queue->mutex);
	if (queue->filled_ns > worker->idle_since_ns)
		worker->idle_ns += queue->filled_ns - worker->idle_since_ns;
	worker->idle_since_ns = 0;
	queue->jobs--;
	pthread_mutex_unlock(&queue->mutex);
}

static FRAME void beta(struct worker *worker)
{
	pthread_mutex_lock(&gate.mutex);
	while (gate.is_closed) {
		long long start_ns = now_ns(CLOCK_MONOTONIC);
		pthread_cond_wait(&gate.opened, &gate.mutex);
		long long waited_ns = now_ns(CLOCK_MONOTONIC) - start_ns;
		worker->stalled_ns += waited_ns;
		worker->stalls++;
		if (waited_ns > worker->longest_stall_ns)
			worker->longest_stall_ns = waited_ns;
	}
	gate.is_closed = true;
	pthread_mutex_unlock(&gate.mutex);
}

static FRAME void delta(struct worker *worker)
{
	long long start_ns = now_ns(CLOCK_MONOTONIC);

	nap(TIME_AT_GATE);
	pthread_mutex_lock(&gate.mutex);
	worker->stalled_ns += now_ns(CLOCK_MONOTONIC) - start_ns;
	gate.is_closed = false;
	pthread_mutex_unlock(&gate.mutex);
	pthread_cond_signal(&gate.opened);
}

static FRAME void epsilon(struct worker *worker)
{
	if (worker->job_cpu_ns)
		burn(worker->job_cpu_ns);
}

static FRAME void do_job(struct worker *worker)
{
	epsilon(worker);
	beta(worker);
	delta(worker);
}

static FRAME void *work(void *context)
{
	struct worker *worker = context;

	worker->tid = gettid();
	for (;;) {
		alpha(worker);
		do_job(worker);
	}
	return NULL;
}

static FRAME void *tick(void *context)
{
	for (;;) {
		burn(200 * US);
		nap(TICK);
	}
	return context;
}

static FRAME void deal(struct queue *queue, long long rounds)
{
	for (long long round = 0; round < rounds; round++) {
		pthread_mutex_lock(&queue->mutex);
		if (!queue->jobs)
			queue->filled_ns = now_ns(CLOCK_MONOTONIC);
		queue->jobs += JOBS_IN_ROUND;
		pthread_mutex_unlock(&queue->mutex);
		pthread_cond_broadcast(&queue->filled);
		nap(ROUND);
	}
}

static void report(const struct worker *worker, long long end_ns)
{
	printf("{\"tid\": %d, \"idle_us\": %lld, \"stalled_us\": %lld, \"stalls\": %d, \"longest_us\": %lld}",
	       worker->tid, (worker->idle_ns + (worker->idle_since_ns ? end_ns - worker->idle_since_ns : 0)) / US,
	       worker->stalled_ns / US, worker->stalls, worker->longest_stall_ns / US);
}

int main(int argc, char **argv)
{
	static struct queue busy = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0 };
	static struct queue spare = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0 };
	static struct worker workers[WORKERS + SPARES];

	await_start();
	for (int i = 0; i < WORKERS + SPARES; i++) {
		workers[i].queue = i < WORKERS ? &busy : &spare;
		workers[i].job_cpu_ns = argument(argc, argv, 2, 1000) * US;
		start_thread("worker", work, &workers[i]);
	}
	start_thread("ticker", tick, NULL);
	deal(&busy, argument(argc, argv, 1, 20));

	pthread_mutex_lock(&busy.mutex);
	pthread_mutex_lock(&gate.mutex);
	for (int i = 0; i < WORKERS + SPARES; i++) {
		printf(i ? ", " : "[");
		report(&workers[i], now_ns(CLOCK_MONOTONIC));
	}
	printf("]\n");
	fflush(stdout);
	await_line();
	return 0;
}
