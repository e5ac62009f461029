#include "kernel/feed.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"
#include "kernel/internal.h"
#include "kernel/records.h"

#define POLL_MS 100
/* A wake-up costs as much as dozens of stacks. So the pauses grow, as a part of the youngest program's age. */
#define CALM_POLL_MS 1000
#define PAUSES_PER_AGE 4
/* While targets are starting programs, whose files must be opened before they end. */
#define EVENTFUL_POLL_MS 10
#define FULL_POLL_MS 10
#define MAX_READY_EVENTS 16

struct feed {
	int epoll_fd;
	int stop_fd;
	struct ring_buffer *ring;
	struct sideband *sideband;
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
static int next_pause_ms(const struct feed *feed, uint64_t woken_ns, bool has_changes)
{
	uint64_t calm_ms = (clock_monotonic_ns() - woken_ns) / NS_PER_MS;

	if (calm_ms < POLL_MS)
		return has_changes ? EVENTFUL_POLL_MS : POLL_MS;
	return feed->is_prompt ? POLL_MS : (int)MIN(MAX(calm_ms / PAUSES_PER_AGE, POLL_MS), CALM_POLL_MS);
}

static void *drain(void *argument)
{
	struct feed *feed = argument;
	struct epoll_event ready[MAX_READY_EVENTS];
	int pause_ms = POLL_MS;
	uint64_t woken_ns = clock_monotonic_ns();

	for (bool is_stopping = false, is_full = false; !is_stopping;) {
		/* A full ring wakes its reader with every record. */
		if (is_full)
			usleep(FULL_POLL_MS * (NS_PER_MS / NS_PER_US));
		if (is_full || epoll_wait(feed->epoll_fd, ready, MAX_READY_EVENTS, pause_ms))
			woken_ns = clock_monotonic_ns();
		bool has_changes = sideband_drain(feed->sideband);

		pthread_mutex_lock(&feed->lock);
		is_full = !drain_ring(feed, feed->max_queued_bytes);
		feed->has_changes |= has_changes;
		bool has_news = feed->queued.bytes.count || has_changes;
		feed->is_announced |= has_news;
		is_stopping = feed->is_stopping;
		pthread_mutex_unlock(&feed->lock);
		pause_ms = next_pause_ms(feed, woken_ns, has_changes);
		if (has_news)
			pthread_cond_signal(&feed->has_news);
	}
	return NULL;
}

static int watch(struct feed *feed, int fd)
{
	return epoll_ctl(feed->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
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
