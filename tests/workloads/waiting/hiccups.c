/* A service that logs its own rare stalls. A worker serves a request every few milliseconds, and each line on stdin
 * makes one of them slow: lock MS   the auditor holds the ledger's lock for that long; with 0, until the next line spin
 * MS   the worker computes for that long without a wait */
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "workload.h"

#define REQUEST_GAP (3 * MS)
#define REQUEST_WORK (200 * US)
/* The state of a glibc mutex. */
#define LOCKED_WITH_WAITERS 2

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static int requests[2];
static sem_t is_logged;
static atomic_llong spin_ns;
static atomic_bool is_audited;

static long preemptions(void)
{
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

/* A thread that is preempted between reading the clock and blocking logs more than its wait. */
static void log_stall(long long start_ns, long long end_ns, bool was_preempted)
{
	dprintf(STDOUT_FILENO,
		"{\"start_ns\": %lld, \"end_ns\": %lld, \"tid\": %d, \"auditor\": %d, \"preempted\": %d}\n", start_ns,
		end_ns, gettid(), getpid(), was_preempted);
	sem_post(&is_logged);
}

static FRAME void write_ledger(void)
{
	bool is_slow = atomic_exchange(&is_audited, false);
	long before = preemptions();
	long long start_ns = now_ns(CLOCK_REALTIME);
	if (!is_slow && pthread_mutex_trylock(&ledger))
		return;
	if (is_slow)
		pthread_mutex_lock(&ledger);
	long long end_ns = now_ns(CLOCK_REALTIME);
	pthread_mutex_unlock(&ledger);
	if (is_slow)
		log_stall(start_ns, end_ns, preemptions() != before);
}

static FRAME void rebuild_index(long long ns)
{
	long long start_ns = now_ns(CLOCK_REALTIME);
	burn(ns);
	log_stall(start_ns, now_ns(CLOCK_REALTIME), false);
}

static FRAME void handle_request(void)
{
	long long ns = atomic_exchange(&spin_ns, 0);

	if (ns)
		rebuild_index(ns);
	else
		burn(REQUEST_WORK);
	write_ledger();
}

static FRAME bool next_request(void)
{
	char bytes[4096];
	return read(requests[0], bytes, sizeof(bytes)) > 0;
}

static FRAME void *serve(void *unused)
{
	while (next_request())
		handle_request();
	return unused;
}

static FRAME void *send_requests(void *unused)
{
	for (;;) {
		nap(REQUEST_GAP);
		CHECK(write(requests[1], "", 1) == 1);
	}
	return unused;
}

static FRAME void audit(long long ns)
{
	pthread_mutex_lock(&ledger);
	is_audited = true;
	/* The time counts from when the worker waits, however late it comes. */
	while (__atomic_load_n(&ledger.__data.__lock, __ATOMIC_RELAXED) != LOCKED_WITH_WAITERS)
		nap(MS);
	if (ns) {
		nap(ns);
	} else {
		nap(20 * MS);
		await_start();
	}
	pthread_mutex_unlock(&ledger);
}

int main(void)
{
	char what[8];
	long long ms;

	CHECK(pipe(requests) == 0);
	setvbuf(stdin, NULL, _IONBF, 0);
	start_thread("worker", serve, NULL);
	start_thread("client", send_requests, NULL);
	dprintf(STDOUT_FILENO, "ready\n");
	for (char line[64]; fgets(line, sizeof(line), stdin) && sscanf(line, "%7s %lld", what, &ms) == 2;) {
		if (!strcmp(what, "lock"))
			audit(ms * MS);
		else
			spin_ns = ms * MS;
		sem_wait(&is_logged);
	}
	return 0;
}
