/* Turns the kernel's records into windows, on threads of its own:
 *
 *	feed -> intake -> resolve, on each process's lane -> charge, in order -> close and name -> export -> deliver
 *
 * No process can hold up another's records, or make a window more than two seconds late. */
#pragma once

#include "kernel/feed.h"
#include "kernel/map_dump.h"
#include "object/keeper.h"
#include "options/plan.h"
#include "store/window.h"

/* A command that has been forked and waits to exec. */
struct pending_command {
	pid_t pid;
	const char *program;
};

struct pipeline_parts {
	const struct options *options;
	const struct plan *plan;
	struct programs *programs;
	struct feed *feed;
	struct keeper *keeper;
	struct pending_command command;
	/* Called on one of the pipeline's threads; takes what the window holds. */
	void (*deliver)(struct window *window, void *context);
	void *context;
};

struct pipeline;

/* Fails if the cgroup that was asked for does not exist. */
int pipeline_new(const struct pipeline_parts *parts, struct pipeline **ret, struct problem *problem);

/* Call it once no window is waiting. Jobs that are blocked are given up. */
void pipeline_free(struct pipeline *pipeline);

/* Takes the list of threads that were found at the start. */
void pipeline_preload(struct pipeline *pipeline, struct found_thread *threads, size_t count);

/* Takes the dump's records and the metadata. Without metadata the window is thrown away. */
void pipeline_close_window(struct pipeline *pipeline, struct map_dump *dump, struct metadata *metadata);

struct pipeline_status {
	/* Closed, and not delivered yet. */
	unsigned waiting_windows;
	/* The open window has used half of the memory that it may. */
	bool wants_cut;
	uint64_t helper_cpu_ns;
	uint64_t helper_rss_bytes;
	/* Forks, execs, mappings and exits on the whole machine, since the start. */
	uint64_t change_count;
};

struct pipeline_status pipeline_status(struct pipeline *pipeline);

/* Asks it to give back the memory of its caches. */
void pipeline_shed(struct pipeline *pipeline);

/* For the last window of a run that ends by itself. Nothing waits behind it, so slow processes get longer. */
void pipeline_take_time(struct pipeline *pipeline);
