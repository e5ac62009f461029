/* Where finished windows go: into a directory, or with -f to stdout. */
#pragma once

#include <pthread.h>

#include "ebprofd/plan.h"
#include "ebprofd/summary.h"
#include "store/writer.h"

struct outlet {
	/* During a reload two recorders deliver. */
	pthread_mutex_t lock;
	/* NULL with -f. */
	struct writer *writer;
	struct window only_window;
	struct summary summary;
};

int outlet_open(struct outlet *outlet, const struct options *options, struct problem *problem);
void outlet_release(struct outlet *outlet);

void outlet_configure(struct outlet *outlet, const struct options *options, const struct plan *plan);

/* For recorder_new(); the context is the outlet. */
void outlet_deliver(struct window *window, void *context);

/* Once no more windows will come: waits until they are out, and prints the summary. */
int outlet_finish(struct outlet *outlet, const struct options *options, struct problem *problem);
