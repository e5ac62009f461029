/* The ring and perf's records, filled by the player. */
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "kernel/feed.h"
#include "player.h"
#include "stand_ins.h"

STAND_IN(feed_sideband);
STAND_IN(feed_flush);
STAND_IN(feed_post);
STAND_IN(feed_wait);
STAND_IN(feed_wake);
STAND_IN(feed_is_pressed);
STAND_IN(feed_take);
STAND_IN(sideband_deliver);

struct news {
	struct feed_batch batch;
	ARRAY(struct change) changes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_news = PTHREAD_COND_INITIALIZER, is_idle = PTHREAD_COND_INITIALIZER;
static struct news queued, held;
static size_t max_bytes;
static bool is_announced;
static unsigned waits;
static enum {
	NOT_HOLDING,
	HOLDING,
	HOLDING_AFTER_CUT
} holding;

void fake_feed_start(size_t max_queued_bytes)
{
	max_bytes = max_queued_bytes;
}

static void release(struct news *news)
{
	ARRAY_FOREACH(change, news->changes)
		free((char *)change->name);
	free(news->changes.items);
	free(news->batch.bytes.items);
	memset(news, 0, sizeof(*news));
}

void fake_feed_release(void)
{
	release(&queued);
	release(&held);
	holding = NOT_HOLDING;
}

void player_add_change(const struct change *change)
{
	struct change copy = *change;

	copy.name = strdup(change->name ?: "");
	pthread_mutex_lock(&lock);
	need(!ARRAY_PUSH((holding ? &held : &queued)->changes, copy));
	pthread_mutex_unlock(&lock);
}

static void append(struct feed_batch *batch, const void *record, size_t size, void *message)
{
	need(!ARRAY_RESERVE(batch->bytes, feed_batch_room(size)));
	feed_batch_append(batch, record, size, message);
}

void player_add_record(const void *record, size_t size)
{
	pthread_mutex_lock(&lock);
	append(holding ? &held.batch : &queued.batch, record, size, NULL);
	pthread_mutex_unlock(&lock);
}

void player_announce(void)
{
	__wrap_feed_wake(NULL);
}

/* The first wait may have been decided on before this call. */
void player_await_idle(void)
{
	pthread_mutex_lock(&lock);
	for (unsigned before = waits; waits < before + 2;) {
		is_announced = true;
		pthread_cond_broadcast(&has_news);
		pthread_cond_wait(&is_idle, &lock);
	}
	pthread_mutex_unlock(&lock);
}

void player_hold(void)
{
	pthread_mutex_lock(&lock);
	holding = HOLDING;
	pthread_mutex_unlock(&lock);
}

size_t player_backlog_bytes(void)
{
	pthread_mutex_lock(&lock);
	size_t bytes = queued.batch.bytes.count;
	pthread_mutex_unlock(&lock);
	return bytes;
}

struct sideband *__wrap_feed_sideband(UNUSED struct feed *feed)
{
	return NULL;
}

int __wrap_feed_flush(UNUSED struct feed *feed)
{
	pthread_mutex_lock(&lock);
	if (holding == HOLDING_AFTER_CUT) {
		for (size_t at = 0; at < held.batch.bytes.count;) {
			struct feed_item item = feed_batch_item(&held.batch, at);
			append(&queued.batch, item.record, item.next - at - feed_batch_room(0), NULL);
			at = item.next;
		}
		ARRAY_FOREACH(change, held.changes)
			need(!ARRAY_PUSH(queued.changes, *change));
		held.changes.count = held.batch.bytes.count = 0;
		holding = NOT_HOLDING;
	}
	pthread_mutex_unlock(&lock);
	return 0;
}

int __wrap_feed_post(struct feed *feed, void *message)
{
	pthread_mutex_lock(&lock);
	append(&queued.batch, NULL, 0, message);
	holding = holding ? HOLDING_AFTER_CUT : NOT_HOLDING;
	pthread_mutex_unlock(&lock);
	__wrap_feed_wake(feed);
	return 0;
}

void __wrap_feed_wait(UNUSED struct feed *feed, uint64_t timeout_ns)
{
	struct timespec deadline = clock_to_timespec(clock_read_ns(CLOCK_MONOTONIC) + timeout_ns);

	pthread_mutex_lock(&lock);
	waits++;
	pthread_cond_signal(&is_idle);
	while (!is_announced && pthread_cond_clockwait(&has_news, &lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	is_announced = false;
	pthread_mutex_unlock(&lock);
}

void __wrap_feed_wake(UNUSED struct feed *feed)
{
	pthread_mutex_lock(&lock);
	is_announced = true;
	pthread_cond_signal(&has_news);
	pthread_mutex_unlock(&lock);
}

bool __wrap_feed_is_pressed(UNUSED struct feed *feed)
{
	return player_backlog_bytes() > max_bytes / 2;
}

bool __wrap_feed_take(UNUSED struct feed *feed, struct feed_batch *batch)
{
	pthread_mutex_lock(&lock);
	bool has_any = queued.batch.bytes.count || queued.changes.count;
	if (queued.batch.bytes.count)
		*batch = TAKE_OR(queued.batch, *batch);
	pthread_mutex_unlock(&lock);
	return has_any;
}

void __wrap_sideband_deliver(UNUSED struct sideband *sideband, void (*apply)(const struct change *, void *),
			     void *context)
{
	struct news taken = { 0 };

	pthread_mutex_lock(&lock);
	taken.changes = TAKE_OR(queued.changes, taken.changes);
	pthread_mutex_unlock(&lock);
	ARRAY_FOREACH(change, taken.changes)
		apply(change, context);
	release(&taken);
}
