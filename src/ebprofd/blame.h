/* Which files and runtimes cost a window its names or whole stacks, and what would help. */
#pragma once

#include "ebprofd/tracer.h"
#include "store/window.h"

struct blame {
	struct tracer *tracer;
	const struct book *book;
	/* A module's ID or a process's serial to its struct culprit. */
	struct table culprits;
	uint64_t stack_number;
};

void blame_init(struct blame *blame, struct tracer *tracer, const struct book *book);

/* For a user stack that may have unnamed frames. */
void blame_unnamed(struct blame *blame, enum kind kind, uint32_t stack, uint64_t weight);

/* Writes "unnamed" and the notes about files into the window's metadata, and frees what the blame holds. */
void blame_finish(struct blame *blame, struct window *window);

/* From kind_figures.blamed: the files in which most unwinds ended. */
json_t *blame_truncations(const struct book *book, const struct table *blamed);
