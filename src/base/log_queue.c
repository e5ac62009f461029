#include "base/log_queue.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/thread.h"

#define PATIENCE_NS NS_PER_SECOND
#define NOTICE_BYTES 160

struct batch {
	char *bytes;
	size_t size;
	/* Those that came after the bytes. */
	size_t dropped_lines;
};

/* There is one stderr, and so one queue. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t max_bytes;
	struct batch waiting;
	/* The thread writes from these bytes while others add to the waiting ones. */
	char *spare_bytes;
	/* 0 while the thread has nothing to write. */
	uint64_t writing_since_ns;
	char line[BUFSIZ];
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static ssize_t enqueue(UNUSED void *cookie, const char *bytes, size_t size)
{
	struct batch *batch = &queue.waiting;

	pthread_mutex_lock(&queue.lock);
	if (!batch->dropped_lines && size <= queue.max_bytes - batch->size) {
		memcpy(batch->bytes + batch->size, bytes, size);
		batch->size += size;
	} else {
		for (size_t i = 0; i < size; i++)
			batch->dropped_lines += bytes[i] == '\n';
	}
	pthread_cond_broadcast(&queue.changed);
	pthread_mutex_unlock(&queue.lock);
	return (ssize_t)size;
}

/* A line at a time, since a pipe keeps only short writes apart from those of other processes. */
static void write_lines(const char *bytes, size_t size)
{
	while (size) {
		const char *line_end = memchr(bytes, '\n', size);
		ssize_t written = write(STDERR_FILENO, bytes, line_end ? (size_t)(line_end - bytes) + 1 : size);
		if (written < 0 && errno == EAGAIN) {
			poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, -1);
			continue;
		}
		if (written <= 0)
			return;
		bytes += written;
		size -= written;
	}
}

static void write_batch(const struct batch *batch)
{
	char notice[NOTICE_BYTES];

	write_lines(batch->bytes, batch->size);
	if (!batch->dropped_lines)
		return;
	snprintf(notice, sizeof(notice),
		 "%.32s: warning: %zu line%s of this log dropped here, as stderr was not being read\n",
		 program_invocation_short_name, batch->dropped_lines, batch->dropped_lines == 1 ? "" : "s");
	write_lines(notice, strlen(notice));
}

static bool has_waiting(void)
{
	return queue.waiting.size || queue.waiting.dropped_lines;
}

static void *pass_on(UNUSED void *argument)
{
	pthread_mutex_lock(&queue.lock);
	for (;;) {
		while (!has_waiting())
			pthread_cond_wait(&queue.changed, &queue.lock);

		struct batch batch = queue.waiting;
		queue.waiting = (struct batch){ .bytes = queue.spare_bytes };
		queue.spare_bytes = batch.bytes;
		queue.writing_since_ns = clock_monotonic_ns();
		pthread_mutex_unlock(&queue.lock);
		write_batch(&batch);
		pthread_mutex_lock(&queue.lock);
		queue.writing_since_ns = 0;
		pthread_cond_broadcast(&queue.changed);
	}
	return NULL;
}

void log_queue_flush(void)
{
	fflush(stderr);
	pthread_mutex_lock(&queue.lock);
	struct timespec deadline = clock_deadline((queue.writing_since_ns ?: clock_monotonic_ns()) + PATIENCE_NS);
	while ((has_waiting() || queue.writing_since_ns) &&
	       !pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &deadline))
		continue;
	pthread_mutex_unlock(&queue.lock);
}

int log_queue_start(size_t max_bytes)
{
	CLEANUP(fclose) FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = enqueue });
	pthread_t thread;

	queue.max_bytes = max_bytes;
	queue.waiting.bytes = malloc(max_bytes);
	queue.spare_bytes = malloc(max_bytes);
	if (!stream || !queue.waiting.bytes || !queue.spare_bytes || atexit(log_queue_flush) ||
	    at_quick_exit(log_queue_flush))
		return -ENOMEM;

	int err = thread_start(&thread, "log", pass_on, NULL);
	if (err)
		return err;

	pthread_detach(thread);
	setvbuf(stream, queue.line, _IOLBF, sizeof(queue.line));
	stderr = TAKE(stream);
	return 0;
}
