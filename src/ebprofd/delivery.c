#include "ebprofd/delivery.h"

#include <string.h>

#include "base/clock.h"
#include "format/format.h"
#include "profile/merge.h"

#define FLUSH_TIMEOUT_NS (20 * NS_PER_SECOND)

static struct writer_settings settings_of(const struct options *options, size_t max_waiting_bytes)
{
	return (struct writer_settings){ options->gzip, options->keep_ns, options->max_bytes, max_waiting_bytes,
					 options->thin };
}

int delivery_open(struct delivery *delivery, const struct options *options, struct problem *problem)
{
	struct writer_settings settings = settings_of(options, 0);

	*delivery = (struct delivery){ .lock = PTHREAD_MUTEX_INITIALIZER };
	/* Nobody reads the end of a service's log for an answer, and keeping one takes memory. */
	bool is_one_off = options->duration_ns || options->command || options->ids.count;
	delivery->summary.shows_stacks = isatty(STDERR_FILENO) || (!options->to_stdout && is_one_off);
	if (activity_memory_new(&delivery->activity))
		return problem_set(problem, -ENOMEM, "out of memory");
	return options->to_stdout ? 0 : writer_open(options->directory, &settings, &delivery->writer, problem);
}

void delivery_release(struct delivery *delivery)
{
	writer_free(TAKE(delivery->writer));
	window_release(&delivery->only_window);
	activity_memory_free(TAKE(delivery->activity));
	summary_release(&delivery->summary);
}

void delivery_configure(struct delivery *delivery, const struct options *options, const struct plan *plan)
{
	struct writer_settings settings = settings_of(options, plan->max_waiting_bytes);

	if (delivery->writer)
		writer_configure(delivery->writer, &settings);

	/* These would else be told only when the first window ends. */
	pthread_mutex_lock(&delivery->lock);
	summary_tell(&delivery->summary, &plan->notes);
	pthread_mutex_unlock(&delivery->lock);
}

void delivery_take(struct window *window, void *context)
{
	struct delivery *delivery = context;

	pthread_mutex_lock(&delivery->lock);
	if (activity_label(window->profiles, window->running, delivery->activity))
		notes_add(&window->metadata->notes, "Memory ran out, so some samples have no activity label.");
	if (window_pack_events(window))
		notes_add(&window->metadata->notes, "memory ran out, so this window has no events");
	summary_add(&delivery->summary, window);
	if (delivery->writer)
		writer_submit(delivery->writer, window);
	else
		*window = TAKE_OR(delivery->only_window, *window);
	pthread_mutex_unlock(&delivery->lock);
}

static int write_folded(const struct profile *profile, bool hides_idle)
{
	CLEANUP(profile_free) struct profile *busy = NULL;
	int err = 0;

	if (hides_idle)
		err = profile_new(NULL, &busy)
			      ?: profile_merge(busy, profile, &(struct profile_filter){ .hide_idle = true }, NULL);
	return err ?: format_write(format_find(".folded"), busy ?: profile, stdout);
}

static int write_stdout(const struct window *window, bool hides_idle, struct problem *problem)
{
	int err = -ENOMEM;

	/* --locks with --wakers is still one profile, that of the locks. */
	for (enum kind kind = KIND_COUNT; kind-- > 0;) {
		if (window->profiles[kind]) {
			err = write_folded(window->profiles[kind], hides_idle);
			break;
		}
	}
	return err ? problem_set(problem, err, "cannot write the profile to stdout: %s; check where it goes",
				 strerror(-err))
		   : 0;
}

int delivery_finish(struct delivery *delivery, const struct options *options, struct problem *problem)
{
	int err = delivery->writer ? writer_flush(delivery->writer, FLUSH_TIMEOUT_NS, problem)
				   : write_stdout(&delivery->only_window, options->hide_idle, problem);

	if (!err)
		summary_print(&delivery->summary, options);
	return err;
}
