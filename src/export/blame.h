/* Which files and runtimes cost a window its names or whole stacks, and what would help. */
#pragma once

#include "abi/kinds.h"
#include "resolve/resolver.h"
#include "store/window.h"

struct blame {
	struct resolver *resolver;
	const struct stack_table *stacks;
	/* A module's ID or a process's serial to its struct unnamed_file. */
	struct table files;
	uint64_t stack_number;
};

void blame_init(struct blame *blame, struct resolver *resolver, const struct stack_table *stacks);

/* For a user stack that may have unnamed frames. */
void blame_unnamed(struct blame *blame, enum kind kind, uint32_t stack, uint64_t weight);

/* Writes "unnamed" and the notes about files into the window's metadata, and frees what the blame holds. */
void blame_finish(struct blame *blame, struct window *window);

/* From kind_figures.blamed: the files in which most unwinds ended. */
json_t *blame_truncations(const struct stack_table *stacks, const struct table *blamed);
