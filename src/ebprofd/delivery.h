/* Where finished windows go: into a directory, or with -f to stdout. */
#pragma once

#include <pthread.h>

#include "analysis/activity/activity.h"
#include "ebprofd/summary.h"
#include "options/plan.h"
#include "store/writer.h"

struct delivery {
	/* During a reload two recorders deliver. */
	pthread_mutex_t lock;
	/* NULL with -f. */
	struct writer *writer;
	struct window only_window;
	struct summary summary;
	struct activity_memory *activity;
};

int delivery_open(struct delivery *delivery, const struct options *options, struct problem *problem);
void delivery_release(struct delivery *delivery);

void delivery_configure(struct delivery *delivery, const struct options *options, const struct plan *plan);

/* For recorder_new(); the context is the delivery. */
void delivery_take(struct window *window, void *context);

/* Once no more windows will come: waits until they are out, and prints the summary. */
int delivery_finish(struct delivery *delivery, const struct options *options, struct problem *problem);
