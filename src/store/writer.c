#include "store/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/thread.h"
#include "store/backlog.h"
#include "store/metadata.h"
#include "store/publish.h"
#include "store/retention.h"
#include "store/stem.h"
#include "store/thinning/thinning.h"

#define FIRST_RETRY_NS (250 * NS_PER_MS)
#define LAST_RETRY_NS (4 * NS_PER_SECOND)
#define STALL_NS (10 * NS_PER_SECOND)
#define THINNING_STALL_NS (120 * NS_PER_SECOND)
#define EXIT_WAIT_NS NS_PER_SECOND
#define FLUSH_TRIES 3
#define READER_POLL_NS (20 * NS_PER_MS)
#define WINDOWS_FOR_RATE 3

/* All that touches the disk. After writer_open() it is the thread's alone, and is used without the lock. */
struct disk {
	char *path;
	struct directory directory;
	struct retention retention;
	struct control *control;
	int control_err, retention_err;
	enum thinning_progress progress;
	/* Of the windows that this run has written. */
	uint64_t windows, window_bytes, window_ns;
};

struct writer {
	struct disk disk;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct writer_settings settings;
	struct backlog backlog;
	struct window current; /* taken from the backlog; the thread reads it without the lock */
	struct writer_status status;
	uint64_t dropped, failures;
	uint64_t busy_since_ns; /* 0 while the thread is not at the disk */
	uint64_t retry_at_ns, retry_pause_ns;
	bool tidy_wanted, is_thinning, stall_reported, started, stopping, stopped, abandoned;
};

static void wait_until(struct writer *writer, uint64_t deadline_ns)
{
	struct timespec deadline = clock_deadline(deadline_ns);
	pthread_cond_clockwait(&writer->changed, &writer->lock, CLOCK_MONOTONIC, &deadline);
}

static void destroy(struct writer *writer)
{
	backlog_release(&writer->backlog);
	window_release(&writer->current);
	retention_release(&writer->disk.retention);
	directory_close(&writer->disk.directory);
	control_free(writer->disk.control);
	free(writer->disk.path);
	free(writer);
}

static int reach_directory(struct disk *disk, struct problem *problem)
{
	if (!directory_is_at(&disk->directory, disk->path)) {
		directory_close(&disk->directory);
		retention_release(&disk->retention);
		int err = directory_open(disk->path, &disk->directory, problem);
		if (err)
			return err;
	}

	int err = control_bind(disk->control, disk->directory.fd);
	if (err && err != disk->control_err)
		log_debug("no control socket in %s: %s", disk->path, strerror(-err));
	disk->control_err = err;
	return 0;
}

static void tell_rate(struct disk *disk, const struct window *window, const struct writer_settings *settings)
{
	/* The first window is a short one. */
	if (!disk->windows++)
		return;
	disk->window_bytes += disk->retention.last_bytes;
	disk->window_ns += window_length_ns(window);
	if (disk->windows != WINDOWS_FOR_RATE || !settings->max_bytes || !disk->window_bytes || !disk->window_ns)
		return;

	double bytes_a_day = (double)disk->window_bytes * STEM_NS_PER_DAY / (double)disk->window_ns;
	double days = (double)settings->max_bytes / bytes_a_day;
	bool holds_all = settings->keep_ns && days * STEM_NS_PER_DAY >= (double)settings->keep_ns;
	log_info("at %s a day, --max-size %s holds %.*f days of whole windows%s",
		 units_size((uint64_t)bytes_a_day).text, units_size(settings->max_bytes).text,
		 days < 1 ? 1 - (int)floor(log10(days)) : 1, days,
		 holds_all         ? ", which is all of --keep"
		 : settings->thins ? "; older ones are then thinned"
				   : "; older ones are then deleted");
}

/* Thinning goes a step at a time, so that new windows do not wait for long. Nothing goes for its size until it ends. */
static int tidy(struct disk *disk, const struct writer_settings *settings, bool may_step, bool disk_fails)
{
	struct thinning_settings thinning = { settings->gzip, settings->keep_ns, settings->max_bytes };
	struct retention *retention = &disk->retention;

	disk->progress = thinning_clear_replaced(retention, &disk->directory, settings->keep_ns);
	if (disk->progress != THINNING_DONE)
		return 0;
	int err = retention_expire(retention, disk->directory.fd, clock_wall_ns(), settings->keep_ns);
	if (settings->thins && !disk_fails && settings->max_bytes && retention->total_bytes > settings->max_bytes)
		disk->progress = may_step ? thinning_step(retention, &disk->directory, &thinning) : THINNING_HAS_MORE;
	if (disk->progress == THINNING_DONE)
		return retention_trim(retention, disk->directory.fd, clock_wall_ns(), settings->max_bytes) ?: err;

	if (may_step && thinning_clear_replaced(retention, &disk->directory, settings->keep_ns) == THINNING_WAITS)
		disk->progress = THINNING_WAITS;
	return err;
}

/* window may be NULL. Old windows go even if the new one fails: that may make the room it needs. */
static int visit_disk(struct disk *disk, const struct window *window, const struct writer_settings *settings,
		      uint64_t *ret_stem, struct problem *problem)
{
	disk->progress = THINNING_DONE;
	int err = reach_directory(disk, problem);
	if (err)
		return err;

	int fd = disk->directory.fd;
	int trim_err = retention_refresh(&disk->retention, fd);
	if (window) {
		err = publish_window(&disk->directory, window, settings->gzip, ret_stem);
		if (!err) {
			retention_note_written(&disk->retention, fd, *ret_stem);
			tell_rate(disk, window, settings);
		}
	}

	trim_err = tidy(disk, settings, !window, err) ?: trim_err;
	if (!err && trim_err && trim_err != disk->retention_err) {
		disk->retention_err = trim_err;
		log_warning("cannot delete old windows in %s: %s; it may grow past --max-size", disk->path,
			    strerror(-trim_err));
	}
	return err ? directory_explain(disk->path, err, problem) : 0;
}

static uint64_t windows_in(const struct window *window)
{
	return MAX(window->metadata->merged, 1);
}

static void note_success(struct writer *writer, uint64_t stem)
{
	writer->status.written += windows_in(&writer->current);
	writer->status.waiting -= windows_in(&writer->current);
	snprintf(writer->status.last_stem, sizeof(writer->status.last_stem), "%.*s",
		 (int)sizeof(writer->status.last_stem) - 1, stem_path(stem).text);
	writer->status.trouble.text[0] = '\0';
	writer->stall_reported = false;
	writer->retry_pause_ns = 0;
	window_release(&writer->current);
}

static void note_failure(struct writer *writer, const struct problem *problem)
{
	writer->failures++;
	writer->status.trouble = *problem;
	writer->retry_pause_ns = MIN(2 * writer->retry_pause_ns ?: FIRST_RETRY_NS, LAST_RETRY_NS);
	writer->retry_at_ns = clock_monotonic_ns() + writer->retry_pause_ns;
}

/* Called with the lock, which it lets go for the disk and for the log. */
static void work_once(struct writer *writer)
{
	if (!writer->current.metadata && writer->backlog.count)
		writer->current = backlog_pop(&writer->backlog);

	const struct window *window = writer->current.metadata ? &writer->current : NULL;
	struct writer_settings settings = writer->settings;
	struct problem before = writer->status.trouble, problem = { "" };
	writer->tidy_wanted = false;
	writer->busy_since_ns = clock_monotonic_ns();
	writer->is_thinning = !window && writer->disk.progress == THINNING_HAS_MORE;
	pthread_mutex_unlock(&writer->lock);

	uint64_t stem = 0;
	int err = visit_disk(&writer->disk, window, &settings, &stem, &problem);
	if (window && err && strcmp(before.text, problem.text) != 0)
		log_warning("%s. Until then, windows wait in memory", problem.text);
	else if (window && !err && before.text[0])
		log_info("writing to %s again", writer->disk.path);

	pthread_mutex_lock(&writer->lock);
	writer->busy_since_ns = 0;
	writer->tidy_wanted |= writer->disk.progress != THINNING_DONE;
	if (window && err)
		note_failure(writer, &problem);
	else if (window)
		note_success(writer, stem);
	pthread_cond_broadcast(&writer->changed);
}

/* The writer is the last to hold a window, so only now is all the memory free that the window took. */
static void give_back_memory(struct writer *writer)
{
	pthread_mutex_unlock(&writer->lock);
	malloc_trim(0);
	pthread_mutex_lock(&writer->lock);
}

static void *run(void *context)
{
	struct writer *writer = context;
	pthread_mutex_lock(&writer->lock);
	while (!writer->stopping) {
		if (writer->tidy_wanted || (writer->status.waiting && clock_monotonic_ns() >= writer->retry_at_ns)) {
			work_once(writer);
			if (writer->disk.progress == THINNING_DONE)
				give_back_memory(writer);
			else if (writer->disk.progress == THINNING_WAITS && !writer->stopping)
				wait_until(writer, clock_monotonic_ns() + READER_POLL_NS);
		} else if (writer->status.waiting)
			wait_until(writer, writer->retry_at_ns);
		else
			pthread_cond_wait(&writer->changed, &writer->lock);
	}
	pthread_mutex_unlock(&writer->lock);

	control_unbind(writer->disk.control, writer->disk.directory.fd);
	directory_close(&writer->disk.directory);

	pthread_mutex_lock(&writer->lock);
	writer->stopped = true;
	bool abandoned = writer->abandoned;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	if (abandoned)
		destroy(writer);
	return NULL;
}

int writer_open(const char *path, const struct writer_settings *settings, struct writer **ret, struct problem *problem)
{
	CLEANUP(writer_free) struct writer *writer = malloc(sizeof(*writer));
	if (!writer)
		return directory_explain(path, -ENOMEM, problem);

	*writer = (struct writer){
		.disk = { .path = strdup(path), .directory.fd = -1 },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.settings = *settings,
		.tidy_wanted = true,
	};
	int err = writer->disk.path ? control_new(&writer->disk.control) : -ENOMEM;
	if (err)
		return directory_explain(path, err, problem);

	err = reach_directory(&writer->disk, problem);
	if (err)
		return err;

	/* A full disk may have room again by the end of the first window. */
	err = publish_probe(&writer->disk.directory, clock_wall_ns());
	if (!err || err == -ENOSPC || err == -EDQUOT)
		err = thread_start(&writer->thread, "ebprofd-writer", run, writer);
	if (err) {
		control_unbind(writer->disk.control, writer->disk.directory.fd);
		return directory_explain(path, err, problem);
	}

	writer->started = true;
	*ret = TAKE(writer);
	return 0;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	if (!writer->started) {
		destroy(writer);
		return;
	}

	pthread_t thread = writer->thread;
	uint64_t deadline_ns = clock_monotonic_ns() + EXIT_WAIT_NS;
	pthread_mutex_lock(&writer->lock);
	writer->stopping = true;
	pthread_cond_broadcast(&writer->changed);
	while (!writer->stopped && clock_monotonic_ns() < deadline_ns)
		wait_until(writer, deadline_ns);
	bool abandoned = writer->abandoned = !writer->stopped;
	pthread_mutex_unlock(&writer->lock);

	if (abandoned) {
		pthread_detach(thread);
		return;
	}
	pthread_join(thread, NULL);
	destroy(writer);
}

static int explain_stall(const struct writer *writer, struct problem *problem)
{
	return problem_set(problem, -ETIMEDOUT, "cannot write to %.300s: the disk does not answer; check it",
			   writer->disk.path);
}

void writer_submit(struct writer *writer, struct window *window)
{
	CLEANUP(window_release) struct window taken = TAKE_OR(*window, (struct window){ 0 });
	struct problem stall = { "" };

	pthread_mutex_lock(&writer->lock);
	size_t max_bytes = writer->settings.max_waiting_bytes ?: WRITER_DEFAULT_WAITING_BYTES;
	/* The thread may have come late, and taken one that stands for many. */
	max_bytes -= MIN(window_bytes(&writer->current), max_bytes);
	int err = taken.metadata ? backlog_push(&writer->backlog, &taken, max_bytes) : -ENOMEM;
	if (err)
		writer->dropped++;
	else
		writer->status.waiting++;

	if (writer->busy_since_ns &&
	    clock_monotonic_ns() - writer->busy_since_ns > (writer->is_thinning ? THINNING_STALL_NS : STALL_NS) &&
	    !writer->stall_reported) {
		writer->stall_reported = true;
		explain_stall(writer, &stall);
		writer->status.trouble = stall;
	}
	writer->retry_at_ns = 0;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);

	if (stall.text[0])
		log_warning("%s. Until then, windows wait in memory", stall.text);
	if (err)
		log_error("a window of %s is lost: there is no room for it to wait",
			  units_duration(window_length_ns(&taken)).text);
}

void writer_configure(struct writer *writer, const struct writer_settings *settings)
{
	pthread_mutex_lock(&writer->lock);
	writer->settings = *settings;
	writer->tidy_wanted = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
}

struct writer_status writer_status(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	struct writer_status status = writer->status;
	status.waiting_bytes = backlog_bytes(&writer->backlog) + window_bytes(&writer->current);
	pthread_mutex_unlock(&writer->lock);
	return status;
}

struct control *writer_control(struct writer *writer)
{
	return writer->disk.control;
}

static int explain_unwritten(const struct writer *writer, struct problem *problem)
{
	uint64_t count = writer->status.waiting + writer->dropped;
	if (!count)
		return 0;

	struct problem cause = writer->status.trouble;
	if (!writer->status.waiting)
		problem_set(&cause, 0, "there was no room for them to wait");
	else if (!cause.text[0])
		explain_stall(writer, &cause);
	return problem_set(problem, -EIO, "%" PRIu64 " %s not written: %s", count,
			   count == 1 ? "window is" : "windows are", cause.text);
}

int writer_flush(struct writer *writer, uint64_t timeout_ns, struct problem *problem)
{
	uint64_t deadline_ns = clock_monotonic_ns() + timeout_ns;
	pthread_mutex_lock(&writer->lock);
	uint64_t last_failure = writer->failures + FLUSH_TRIES;
	writer->retry_at_ns = writer->retry_pause_ns = 0;
	pthread_cond_broadcast(&writer->changed);

	while ((writer->status.waiting || writer->tidy_wanted || writer->busy_since_ns) &&
	       writer->failures < last_failure && clock_monotonic_ns() < deadline_ns)
		wait_until(writer, deadline_ns);

	int err = explain_unwritten(writer, problem);
	pthread_mutex_unlock(&writer->lock);
	return err;
}
