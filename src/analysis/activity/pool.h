/* Threads that run the same loop, while they are judged. */
#pragma once

#include "analysis/activity/shape.h"

/* What a pool did in a node and below it. */
struct sums {
	float work;
	float own_kernel_work;
	uint32_t waits;
	uint32_t last_second;
	bool is_on_idle_path;
};

struct pool {
	const struct call_tree *tree;
	struct sums *sums;
	struct wait **waits;
	size_t wait_count;
	const struct visit *visits;
	size_t visit_count;
	uint32_t thread_count;
	/* Those that did more than sleep in one place. */
	uint32_t active_count;
	/* 0 if it spans several. */
	uint64_t process;
	uint32_t root;
	uint32_t loop;
	uint64_t most_waits;
};

static inline const struct node *node_of(const struct pool *pool, uint32_t node)
{
	return call_tree_node(pool->tree, node);
}

/* With NULL, the path is cleared for the next pool. */
static inline void pool_add_to_path(struct pool *pool, uint32_t node, const struct sums *more)
{
	for (;; node = node_of(pool, node)->parent) {
		struct sums *sums = &pool->sums[node];
		if (more) {
			sums->work += more->work;
			sums->waits += more->waits;
			sums->is_on_idle_path |= more->is_on_idle_path;
		} else {
			*sums = (struct sums){ 0 };
		}
		if (!node_of(pool, node)->depth)
			return;
	}
}
