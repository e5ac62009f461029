#include "analysis/activity/work_memory.h"

#define MAX_REMEMBERED_NODES 32768
#define REMEMBERED_WINDOWS 60

/* A child process begins in its parent's code, so one process vouches only for itself. */
static uint64_t memory_key(uint64_t process, const struct node *node)
{
	return hash_pair(process, node->hash);
}

static int remember_branch(const struct pool *pool, uint32_t node, struct work_memory *memory)
{
	if (!node_of(pool, node)->depth || pool->sums[node].is_on_idle_path ||
	    memory->nodes.count >= MAX_REMEMBERED_NODES)
		return 0;
	while (node_of(pool, node)->depth && !pool->sums[node_of(pool, node)->parent].is_on_idle_path)
		node = node_of(pool, node)->parent;
	/* A thread's first function is nobody's work. */
	if (node_of(pool, node)->depth <= 1)
		return 0;

	uint64_t key = memory_key(pool->process, node_of(pool, node));
	uint32_t *window = table_insert(&memory->nodes, &key, NULL);
	if (window)
		*window = memory->window;
	return window ? 0 : -ENOMEM;
}

/* What a pool runs between its idle waits is work. */
int work_memory_add(struct pool *pool, struct work_memory *memory)
{
	int err = 0;

	for (size_t i = 0; i < pool->wait_count; i++)
		if (evidence_activity(pool->waits[i]->verdict) == ACTIVITY_IDLE)
			pool_add_to_path(pool, pool->waits[i]->path.leaf, &(struct sums){ .is_on_idle_path = true });
	for (size_t i = 0; !err && i < pool->wait_count; i++)
		err = remember_branch(pool, pool->waits[i]->path.leaf, memory);
	for (size_t i = 0; !err && i < pool->visit_count; i++)
		err = remember_branch(pool, pool->visits[i].node, memory);
	return err;
}

/* A thread that hangs in a request, or is never out of work, shows no loop of its own. Its peers' do, or its own did.
 */
void work_memory_recall(const struct shape *shape, const struct work_memory *memory, struct wait *wait)
{
	uint64_t process = shape->threads.items[wait->thread].process;

	if (wait->verdict != EVIDENCE_ASLEEP && wait->verdict != EVIDENCE_LOOP)
		return;
	for (const struct node *node = call_tree_node(&shape->tree, wait->path.leaf); node->depth;
	     node = call_tree_node(&shape->tree, node->parent)) {
		uint64_t own = memory_key(process, node), shared = memory_key(0, node);
		if (table_find(&memory->nodes, &own) || table_find(&memory->nodes, &shared))
			wait->verdict = EVIDENCE_INSIDE_WORK;
	}
}

static bool is_forgotten(UNUSED const void *key, void *window, void *memory)
{
	return ((const struct work_memory *)memory)->window - *(const uint32_t *)window > REMEMBERED_WINDOWS;
}

void work_memory_begin_window(struct work_memory *memory)
{
	memory->window++;
	table_remove_if(&memory->nodes, is_forgotten, memory);
}
