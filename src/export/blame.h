/* Which files and runtimes cost a window its names or whole stacks, and what would help. */
#pragma once

#include "abi/kinds.h"
#include "resolve/stack_table.h"
#include "runtime/runtimes.h"
#include "store/window.h"

/* Says which runtime a process had at that time, and how its JIT code can be given names. */
struct jit_adviser {
	struct runtime_advice (*advise)(uint32_t pid, uint64_t time_ns, void *context);
	void *context;
};

struct blame {
	struct jit_adviser jit_adviser;
	const struct stack_table *stacks;
	/* A module's ID or a process's serial to its struct unnamed_weight. */
	struct table files;
	uint64_t stack_number;
};

void blame_init(struct blame *blame, struct jit_adviser jit_adviser, const struct stack_table *stacks);

/* For a user stack that may have unnamed frames. */
void blame_unnamed(struct blame *blame, enum kind kind, uint32_t stack, uint64_t weight);

/* Writes "unnamed" and the notes about files into the window's metadata, and frees what the blame holds. */
void blame_finish(struct blame *blame, struct window *window);

/* Writes the kind's "truncated_by" from kind_figures.blamed: the files in which most unwinds ended. */
void blame_truncations(const struct stack_table *stacks, const struct table *blamed, struct metadata *metadata,
		       enum kind kind);
