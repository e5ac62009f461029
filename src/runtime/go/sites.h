/* The distinct places at which a process's goroutines wait, and how many are at each. */
#pragma once

#include "runtime/go/goroutine.h"
#include "runtime/runtime.h"

struct go_site;

struct go_sites {
	/* A hash of all that a site shows, to its struct go_site *. */
	struct table table;
	size_t bytes;
};

/* What finding a site needs. */
struct go_unwinder {
	struct runtime_instance *instance;
	const struct go_file *file;
	const struct go_layout *layout;
	uint64_t bias;
	struct unwind_result *result;
};

void go_sites_init(struct go_sites *sites);
void go_sites_release(struct go_sites *sites);

/* Blocks. Unwinds a goroutine that waits, and counts it at its site. NULL without memory. */
struct go_site *go_sites_enter(struct go_sites *sites, const struct go_unwinder *unwinder,
			       const struct go_goroutine *goroutine, const uint8_t *stacks);

/* site may be NULL. */
void go_sites_leave(struct go_sites *sites, struct go_site *site);

/* Each goroutine stands for `scale` of them. */
void go_sites_visit(struct go_sites *sites, uint64_t scale, runtime_wait_visitor *visit, void *context);
