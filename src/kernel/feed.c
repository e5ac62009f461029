#include "kernel/feed.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "kernel/internal.h"
#include "kernel/records.h"

#define POLL_NS (100 * NS_PER_MS)
/* A wake-up costs as much as dozens of stacks. So the pauses grow, as a part of the youngest program's age. */
#define CALM_POLL_NS NS_PER_SECOND
#define PAUSES_PER_AGE 4
/* While targets are starting programs, whose files must be opened before they end. */
#define EVENTFUL_POLL_NS (10 * NS_PER_MS)
#define FULL_POLL_NS (10 * NS_PER_MS)
/* Fewer than this wait for the end of the pause. */
#define MANY_CHANGES 1024
#define MAX_READY_EVENTS 16

struct feed {
	int epoll_fd;
	int stop_fd;
	struct ring_buffer *ring;
	struct sideband *sideband;
	const volatile struct controls *controls;
	size_t ring_bytes;
	size_t max_queued_bytes;
	bool is_prompt;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	pthread_cond_t has_news;
	struct feed_batch queued;
	size_t limit_bytes;
	bool has_changes;
	/* There has been news since feed_wait() last returned. */
	bool is_announced;
	bool is_stopping;
};

/* The most that one more record and a message after it can need. */
static const size_t headroom_bytes = 64 * KIB;

/* A record is gone from the ring once this is called, so the room for it was made beforehand. */
static int take_record(void *context, void *record, size_t size)
{
	struct feed *feed = context;

	feed_batch_append(&feed->queued, record, size, NULL);
	return feed->queued.bytes.count >= feed->limit_bytes || ARRAY_RESERVE(feed->queued.bytes, headroom_bytes)
		       ? -ENOBUFS
		       : 0;
}

/* Returns whether the ring was emptied. */
static bool drain_ring(struct feed *feed, size_t limit_bytes)
{
	if (feed->queued.bytes.count >= limit_bytes || ARRAY_RESERVE(feed->queued.bytes, headroom_bytes))
		return false;
	feed->limit_bytes = limit_bytes;
	return ring_buffer__consume(feed->ring) >= 0;
}

/* Changes come from the whole machine, and a target's only just after BPF has woken us for its first stack. */
static uint64_t next_pause_ns(const struct feed *feed, uint64_t calm_ns, bool has_changes)
{
	if (calm_ns < POLL_NS)
		return has_changes ? EVENTFUL_POLL_NS : POLL_NS;
	return feed->is_prompt ? POLL_NS : MIN(MAX(calm_ns / PAUSES_PER_AGE, POLL_NS), CALM_POLL_NS);
}

/* Until the time, or until the ring or perf's buffers need emptying. Returns whether it was only the latter. */
static bool await_records(const struct feed *feed, uint64_t until_ns)
{
	struct epoll_event ready[MAX_READY_EVENTS];
	uint64_t now_ns = clock_monotonic_ns(), pause_ns = until_ns - MIN(until_ns, now_ns);
	int count = epoll_wait(feed->epoll_fd, ready, MAX_READY_EVENTS, (int)howmany(pause_ns, NS_PER_MS));

	for (int i = 0; i < count; i++)
		if (ready[i].data.ptr == feed)
			return false;
	return count > 0 && clock_monotonic_ns() < until_ns;
}

static void *drain(void *argument)
{
	struct feed *feed = argument;
	uint64_t eventful_ns = clock_monotonic_ns(), until_ns = eventful_ns + POLL_NS;
	uint32_t urgent_count = 0;

	for (bool is_stopping = false, is_full = false; !is_stopping;) {
		/* A full ring wakes its reader with every record. */
		if (is_full)
			usleep(FULL_POLL_NS / NS_PER_US);
		bool may_wait = !is_full && await_records(feed, until_ns);
		size_t change_count = sideband_drain(feed->sideband);
		if (may_wait && change_count < MANY_CHANGES)
			continue;

		pthread_mutex_lock(&feed->lock);
		is_full = !drain_ring(feed, feed->max_queued_bytes);
		feed->has_changes |= change_count > 0;
		bool has_news = feed->queued.bytes.count || change_count;
		feed->is_announced |= has_news;
		is_stopping = feed->is_stopping;
		pthread_mutex_unlock(&feed->lock);
		if (has_news)
			pthread_cond_signal(&feed->has_news);

		uint64_t now_ns = clock_monotonic_ns();
		uint32_t latest = feed->controls->urgent_count;
		if (TAKE_OR(urgent_count, latest) != latest)
			eventful_ns = now_ns;
		until_ns = now_ns + next_pause_ns(feed, now_ns - eventful_ns, change_count);
	}
	return NULL;
}

static int watch(struct feed *feed, int fd)
{
	return epoll_ctl(feed->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN | EPOLLET, .data.ptr = feed });
}

int feed_new(struct programs *programs, size_t max_queued_bytes, bool is_prompt, struct feed **ret,
	     struct problem *problem)
{
	CLEANUP(feed_free) struct feed *feed = calloc(1, sizeof(*feed));
	if (!feed)
		return problem_set(problem, -ENOMEM, "out of memory");

	int ring_fd = bpf_map__fd(programs->skeleton->maps.ring);
	pthread_mutex_init(&feed->lock, NULL);
	pthread_cond_init(&feed->has_news, NULL);
	feed->controls = programs_controls(programs);
	feed->ring_bytes = programs->plan.settings.ring_bytes;
	feed->max_queued_bytes = max_queued_bytes;
	feed->is_prompt = is_prompt;
	feed->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	feed->stop_fd = eventfd(0, EFD_CLOEXEC);
	feed->ring = ring_buffer__new(ring_fd, take_record, feed, NULL);
	if (!feed->ring || watch(feed, ring_fd) || watch(feed, feed->stop_fd))
		return problem_set(problem, -errno,
				   "cannot read the BPF ring: %m; raise `ulimit -n` or lower --ring-size");

	int err = sideband_new(feed->epoll_fd, &feed->sideband, problem);
	if (err)
		return err;
	err = thread_start(&feed->thread, "drain", drain, feed);
	if (err)
		return problem_set(problem, err, "cannot start a thread: %s; raise the limit on tasks", strerror(-err));

	feed->has_thread = true;
	*ret = TAKE(feed);
	return 0;
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;

	if (feed->has_thread) {
		pthread_mutex_lock(&feed->lock);
		feed->is_stopping = true;
		pthread_mutex_unlock(&feed->lock);
		eventfd_write(feed->stop_fd, 1);
		pthread_join(feed->thread, NULL);
	}
	sideband_free(feed->sideband);
	ring_buffer__free(feed->ring);
	close_cleanup(&feed->epoll_fd);
	close_cleanup(&feed->stop_fd);
	free(feed->queued.bytes.items);
	free(feed);
}

struct sideband *feed_sideband(struct feed *feed)
{
	return feed->sideband;
}

static int flush_locked(struct feed *feed)
{
	/* Entries are a little larger here than in the ring. */
	size_t limit_bytes = feed->queued.bytes.count + feed->ring_bytes + feed->ring_bytes / 2;

	return drain_ring(feed, limit_bytes) || feed->queued.bytes.count >= limit_bytes ? 0 : -ENOMEM;
}

int feed_flush(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	int err = flush_locked(feed);
	pthread_mutex_unlock(&feed->lock);
	return err;
}

int feed_post(struct feed *feed, void *message)
{
	pthread_mutex_lock(&feed->lock);
	int err = flush_locked(feed) ?: ARRAY_RESERVE(feed->queued.bytes, feed_batch_room(0));
	if (!err)
		feed_batch_append(&feed->queued, NULL, 0, message);
	pthread_mutex_unlock(&feed->lock);
	feed_wake(feed);
	return err;
}

void feed_wait(struct feed *feed, uint64_t timeout_ns)
{
	struct timespec deadline = clock_deadline(clock_monotonic_ns() + timeout_ns);

	pthread_mutex_lock(&feed->lock);
	while (!feed->is_announced &&
	       pthread_cond_clockwait(&feed->has_news, &feed->lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	feed->is_announced = false;
	pthread_mutex_unlock(&feed->lock);
}

void feed_wake(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	feed->is_announced = true;
	pthread_mutex_unlock(&feed->lock);
	pthread_cond_signal(&feed->has_news);
}

bool feed_is_pressed(struct feed *feed)
{
	pthread_mutex_lock(&feed->lock);
	bool is_pressed = feed->queued.bytes.count > feed->max_queued_bytes / 2;
	pthread_mutex_unlock(&feed->lock);
	return is_pressed;
}

bool feed_take(struct feed *feed, struct feed_batch *batch)
{
	pthread_mutex_lock(&feed->lock);
	bool has_news = feed->queued.bytes.count || feed->has_changes;
	if (feed->queued.bytes.count) {
		struct feed_batch spare = *batch;
		*batch = feed->queued;
		feed->queued = spare;
	}
	feed->has_changes = false;
	pthread_mutex_unlock(&feed->lock);
	return has_news;
}
