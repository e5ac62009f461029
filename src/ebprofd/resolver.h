/* The thread that turns the kernel's records into windows. It alone uses the tracer and the accounts; it may wait on a
 * target, up to a deadline, while the kernel goes on being drained. */
#pragma once

#include "ebprofd/plan.h"
#include "kernel/feed.h"
#include "kernel/harvest.h"
#include "store/window.h"

/* A command that has been forked and waits to exec. */
struct pending_command {
	pid_t pid;
	const char *program;
};

struct resolver_parts {
	const struct options *options;
	const struct plan *plan;
	struct probes *probes;
	struct feed *feed;
	struct pending_command command;
	/* Called on the resolver's thread; takes what the window holds. */
	void (*deliver)(struct window *window, void *context);
	void *context;
};

struct resolver;

/* Fails if the cgroup that was asked for does not exist. */
int resolver_new(const struct resolver_parts *parts, struct resolver **ret, struct problem *problem);

/* Waits until every window that was closed has been delivered. */
void resolver_free(struct resolver *resolver);

/* Takes the list of threads that were found at the start. */
void resolver_meet(struct resolver *resolver, struct found_thread *threads, size_t count);

/* Takes the harvest's records and the metadata. Without metadata the window is thrown away. */
void resolver_close_window(struct resolver *resolver, struct harvest *harvest, json_t *metadata);

struct resolver_status {
	/* Closed, and not delivered yet. */
	unsigned waiting_windows;
	/* The open window has used half of the memory that it may. */
	bool wants_cut;
	uint64_t helper_cpu_ns;
	uint64_t helper_rss_bytes;
};

struct resolver_status resolver_status(struct resolver *resolver);

/* Asks it to give back the memory of its caches. */
void resolver_shed(struct resolver *resolver);
