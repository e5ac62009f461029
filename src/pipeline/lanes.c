#include "pipeline/lanes.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/table.h"
#include "base/thread.h"

/* One is always left to take in records and close windows, however many are blocked. */
#define MAX_THREADS 16
/* Jobs that no window waits for are dropped past this. The others are bounded by the records' memory. */
#define MAX_LANE_JOBS 65536
#define SLICE_NS (2 * NS_PER_MS)
/* A slice that took longer may have been blocked or preempted, so the thread's CPU clock is read. */
#define SHORT_SLICE_NS (200 * NS_PER_US)

struct lane {
	struct lane_key key;
	struct job *first;
	struct job **end;
	struct job *running;
	size_t length;
	/* It is in the list of ready lanes, or a thread has it. */
	bool is_scheduled;
	bool is_barred;
	struct lane *next_ready;
};

struct lanes {
	struct turn *turn;
	struct lanes_hooks hooks;
	/* struct lane_key to struct lane *. A lane exists only while it has jobs, or is barred. */
	struct table by_key;
	struct lane *first_ready;
	struct lane **ready_end;
	uint64_t serial;

	pthread_t threads[MAX_THREADS];
	size_t thread_count;
	size_t idle_count;
	size_t working_count;
	pthread_cond_t is_needed;
	/* Until when a thread is in hooks.wait(); 0 if none is. */
	uint64_t watched_until_ns;
	bool is_stopping;
};

int lanes_new(struct turn *turn, const struct lanes_hooks *hooks, struct lanes **ret)
{
	struct lanes *lanes = malloc(sizeof(*lanes));
	if (!lanes)
		return -ENOMEM;

	*lanes = (struct lanes){
		.turn = turn,
		.hooks = *hooks,
		.by_key = TABLE_OF(struct lane_key, struct lane *),
		.ready_end = &lanes->first_ready,
		.is_needed = PTHREAD_COND_INITIALIZER,
	};
	*ret = lanes;
	return 0;
}

static bool give_up(struct job *job)
{
	if (!job->type->give_up || job->is_given_up)
		return false;
	job->is_given_up = true;
	job->type->give_up(job);
	return true;
}

static void drop(struct job *job)
{
	give_up(job);
	job->type->finish(job);
}

static struct job *pop(struct lane *lane, struct job **link)
{
	struct job *job = *link;

	*link = job->next;
	if (!*link)
		lane->end = link;
	return job;
}

void lanes_free(struct lanes *lanes)
{
	if (!lanes)
		return;
	TABLE_FOREACH(struct lane *, lane, &lanes->by_key) {
		while ((*lane)->first)
			drop(pop(*lane, &(*lane)->first));
		free(*lane);
	}
	table_release(&lanes->by_key);
	free(lanes);
}

static struct lane *find(const struct lanes *lanes, struct lane_key key)
{
	struct lane **lane = table_find(&lanes->by_key, &key);

	return lane ? *lane : NULL;
}

static struct lane *add_lane(struct lanes *lanes, struct lane_key key)
{
	CLEANUP(free) struct lane *lane = malloc(sizeof(*lane));
	struct lane **slot = lane ? table_insert(&lanes->by_key, &key, NULL) : NULL;

	if (!slot)
		return NULL;
	*lane = (struct lane){ .key = key, .end = &lane->first };
	return *slot = TAKE(lane);
}

static void schedule(struct lanes *lanes, struct lane *lane)
{
	lane->is_scheduled = true;
	lane->next_ready = NULL;
	*lanes->ready_end = lane;
	lanes->ready_end = &lane->next_ready;
}

void lanes_add(struct lanes *lanes, struct lane_key key, struct job *job)
{
	struct lane *lane = find(lanes, key) ?: add_lane(lanes, key);

	job->serial = ++lanes->serial;
	job->added_ns = turn_now_ns(lanes->turn);
	if (!lane || (job->type->give_up ? lane->is_barred : lane->length >= MAX_LANE_JOBS)) {
		drop(job);
		return;
	}
	*lane->end = job;
	lane->end = &job->next;
	lane->length++;
	if (!lane->is_scheduled)
		schedule(lanes, lane);
}

size_t lanes_length(const struct lanes *lanes, struct lane_key key)
{
	const struct lane *lane = find(lanes, key);

	return lane ? lane->length : 0;
}

bool lanes_is_blocked(const struct lanes *lanes, struct lane_key key)
{
	const struct lane *lane = find(lanes, key);

	return lane && lane->running;
}

uint64_t lanes_serial(const struct lanes *lanes)
{
	return lanes->serial;
}

uint64_t lanes_oldest_ns(const struct lanes *lanes)
{
	uint64_t oldest_ns = UINT64_MAX;

	TABLE_FOREACH(struct lane *, lane, &lanes->by_key) {
		const struct job *job = (*lane)->running ?: (*lane)->first;
		if (job)
			oldest_ns = MIN(oldest_ns, job->added_ns);
	}
	return oldest_ns;
}

static size_t give_up_jobs(struct lane *lane, uint64_t serial)
{
	size_t count = lane->running && lane->running->serial <= serial && give_up(lane->running);

	for (struct job **link = &lane->first; *link && (*link)->serial <= serial;) {
		if (!(*link)->type->give_up) {
			link = &(*link)->next;
			continue;
		}
		drop(pop(lane, link));
		lane->length--;
		count++;
	}
	return count;
}

size_t lanes_give_up_lane(struct lanes *lanes, struct lane_key key)
{
	struct lane *lane = find(lanes, key);

	return lane ? give_up_jobs(lane, UINT64_MAX) : 0;
}

size_t lanes_give_up_until(struct lanes *lanes, uint64_t serial)
{
	size_t total = 0;

	TABLE_FOREACH(struct lane *, lane, &lanes->by_key) {
		size_t count = give_up_jobs(*lane, serial);
		if (count)
			total += count + give_up_jobs(*lane, UINT64_MAX);
		(*lane)->is_barred |= count > 0;
	}
	return total;
}

static bool lift_bar(UNUSED const void *key, void *value, UNUSED void *context)
{
	struct lane *lane = *(struct lane **)value;

	lane->is_barred = false;
	if (lane->is_scheduled)
		return false;
	free(lane);
	return true;
}

void lanes_lift_bars(struct lanes *lanes)
{
	table_remove_if(&lanes->by_key, lift_bar, NULL);
}

static bool has_work(const struct lanes *lanes)
{
	return lanes->first_ready && lanes->working_count < MAX_THREADS - 1 && !lanes->is_stopping;
}

/* Runs jobs of the first ready lane until the given time, and at least one. Returns the time at its end. */
static uint64_t run_lane(struct lanes *lanes, uint64_t now_ns, uint64_t until_ns)
{
	struct lane *lane = lanes->first_ready;

	lanes->first_ready = lane->next_ready;
	if (!lanes->first_ready)
		lanes->ready_end = &lanes->first_ready;

	lanes->working_count++;
	while (lane->first && now_ns < until_ns) {
		struct job *job = lane->running = pop(lane, &lane->first);
		job->type->run(job);
		lane->running = NULL;
		lane->length--;
		job->type->finish(job);
		now_ns = clock_monotonic_ns();
	}
	lanes->working_count--;

	lane->is_scheduled = false;
	if (lane->first) {
		schedule(lanes, lane);
	} else if (!lane->is_barred) {
		table_remove(&lanes->by_key, &lane->key);
		free(lane);
	}
	return now_ns;
}

/* *cpu_ns is this thread's CPU clock at its last reading. */
static void run_slice(struct lanes *lanes, uint64_t *cpu_ns)
{
	uint64_t start_ns = lanes->turn->began_ns = clock_monotonic_ns(), now_ns = start_ns;

	while (has_work(lanes) && now_ns < start_ns + SLICE_NS)
		now_ns = run_lane(lanes, now_ns, start_ns + SLICE_NS);

	uint64_t spent_ns = now_ns - start_ns;
	if (spent_ns > SHORT_SLICE_NS) {
		uint64_t before_ns = *cpu_ns;
		*cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		spent_ns = MIN(spent_ns, *cpu_ns - before_ns);
	}
	turn_spend(lanes->turn, spent_ns);
}

/* Until another thread is about to block, or until the time, if that is not UINT64_MAX. */
static void rest(struct lanes *lanes, uint64_t until_ns)
{
	struct timespec deadline = clock_deadline(until_ns);

	lanes->idle_count++;
	if (until_ns == UINT64_MAX)
		pthread_cond_wait(&lanes->is_needed, &lanes->turn->lock);
	else
		pthread_cond_clockwait(&lanes->is_needed, &lanes->turn->lock, CLOCK_MONOTONIC, &deadline);
	lanes->idle_count--;
	lanes->turn->began_ns = clock_monotonic_ns();
}

static void await_news(struct lanes *lanes, uint64_t pause_ns)
{
	uint64_t until_ns = clock_monotonic_ns() + pause_ns;

	if (lanes->watched_until_ns) {
		rest(lanes, until_ns < lanes->watched_until_ns ? until_ns : UINT64_MAX);
		return;
	}
	lanes->watched_until_ns = until_ns;
	pthread_mutex_unlock(&lanes->turn->lock);
	lanes->hooks.wait(pause_ns, lanes->hooks.context);
	turn_take(lanes->turn);
	lanes->watched_until_ns = 0;
}

/* All threads are alike. While nothing blocks, one of them does everything and the others rest. */
static void *serve(void *argument)
{
	struct lanes *lanes = argument;
	uint64_t cpu_ns = 0;

	turn_take(lanes->turn);
	while (!lanes->is_stopping) {
		uint64_t pause_ns = lanes->hooks.step(lanes->hooks.context);
		if (lanes->is_stopping)
			break;
		if (!has_work(lanes)) {
			await_news(lanes, pause_ns);
			continue;
		}
		run_slice(lanes, &cpu_ns);
		/* A thread that has come back from a wait finishes its job, and then goes on with this loop. */
		if (lanes->turn->wanted_by && !lanes->is_stopping)
			rest(lanes, UINT64_MAX);
	}
	pthread_mutex_unlock(&lanes->turn->lock);
	return NULL;
}

static int add_thread(struct lanes *lanes)
{
	int err = thread_start(&lanes->threads[lanes->thread_count], "pipeline", serve, lanes);

	lanes->thread_count += !err;
	return err;
}

static void find_stand_in(void *context)
{
	struct lanes *lanes = context;

	if (lanes->is_stopping)
		return;
	if (lanes->idle_count)
		pthread_cond_signal(&lanes->is_needed);
	else if ((has_work(lanes) || !lanes->watched_until_ns) && !lanes->turn->wanted_by &&
		 lanes->thread_count < MAX_THREADS)
		add_thread(lanes);
}

int lanes_start(struct lanes *lanes)
{
	int err = add_thread(lanes);

	lanes->turn->before_wait = err ? NULL : find_stand_in;
	lanes->turn->context = lanes;
	return err;
}

void lanes_ask_to_stop(struct lanes *lanes)
{
	lanes->is_stopping = true;
	lanes->turn->before_wait = NULL;
	lanes->turn->is_ending = true;
	pthread_cond_broadcast(&lanes->is_needed);
}

void lanes_join(struct lanes *lanes)
{
	for (size_t i = 0; i < lanes->thread_count; i++)
		pthread_join(lanes->threads[i], NULL);
}
