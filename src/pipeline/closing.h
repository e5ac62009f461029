/* The steps by which the oldest open window is finished. */
#pragma once

#include "account/accounts.h"
#include "alloc/allocators.h"
#include "export/export.h"

struct closer {
	struct accounts *accounts;
	struct resolver *resolver;
	/* NULL without --alloc. */
	struct allocators *allocators;
	struct cgroups *cgroups;
	/* Deals with every record up to now. False if it could not get that far. */
	bool (*read_ahead)(void *context);
	void *context;

	/* As they stood at the last close. */
	uint64_t cpu_ns;
	uint64_t unreported_resumes;
	uint64_t allocator_probes;
	uint64_t gaps;
	uint64_t timeouts;
};

/* Fills in the window, if it has metadata, and drops its window. */
void closing_run(struct closer *closer, const struct map_dump *dump, struct window *window);
