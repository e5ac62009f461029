#include "ebprofd/outlet.h"

#include <string.h>

#include "base/clock.h"
#include "format/format.h"

#define FLUSH_TIMEOUT_NS (20 * NS_PER_SECOND)

static struct writer_settings settings_of(const struct options *options, size_t max_waiting_bytes)
{
	return (struct writer_settings){ options->gzip, options->keep_ns, options->max_bytes, max_waiting_bytes };
}

int outlet_open(struct outlet *outlet, const struct options *options, struct problem *problem)
{
	struct writer_settings settings = settings_of(options, 0);

	*outlet = (struct outlet){ .lock = PTHREAD_MUTEX_INITIALIZER };
	outlet->summary.shows_stacks =
		isatty(STDERR_FILENO) || (!options->to_stdout && (options->duration_ns || options->command));
	return options->to_stdout ? 0 : writer_open(options->directory, &settings, &outlet->writer, problem);
}

void outlet_release(struct outlet *outlet)
{
	writer_free(TAKE(outlet->writer));
	window_release(&outlet->only_window);
	summary_release(&outlet->summary);
}

void outlet_configure(struct outlet *outlet, const struct options *options, const struct plan *plan)
{
	struct writer_settings settings = settings_of(options, plan->max_waiting_bytes);

	if (outlet->writer)
		writer_configure(outlet->writer, &settings);

	/* These would else be told only when the first window ends. */
	pthread_mutex_lock(&outlet->lock);
	for (const char *const *note = plan->notes; *note; note++)
		summary_tell(&outlet->summary, *note);
	pthread_mutex_unlock(&outlet->lock);
}

void outlet_deliver(struct window *window, void *context)
{
	struct outlet *outlet = context;

	pthread_mutex_lock(&outlet->lock);
	summary_add(&outlet->summary, window);
	if (outlet->writer)
		writer_submit(outlet->writer, window);
	else
		*window = TAKE_OR(outlet->only_window, *window);
	pthread_mutex_unlock(&outlet->lock);
}

static int write_stdout(const struct window *window, struct problem *problem)
{
	int err = -ENOMEM;

	/* --locks with --wakers is still one profile, that of the locks. */
	for (enum kind kind = KIND_COUNT; kind-- > 0;) {
		if (window->profiles[kind]) {
			err = format_write(format_find(".folded"), window->profiles[kind], stdout);
			break;
		}
	}
	return err ? problem_set(problem, err, "cannot write the profile to stdout: %s; check where it goes",
				 strerror(-err))
		   : 0;
}

int outlet_finish(struct outlet *outlet, const struct options *options, struct problem *problem)
{
	int err = outlet->writer ? writer_flush(outlet->writer, FLUSH_TIMEOUT_NS, problem)
				 : write_stdout(&outlet->only_window, problem);

	if (!err)
		summary_print(&outlet->summary, options);
	return err;
}
