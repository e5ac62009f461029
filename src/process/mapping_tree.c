#include "process/mapping_tree.h"

#include "base/cleanup.h"

enum side {
	LOWER,
	HIGHER,
};

struct mapping_tree {
	struct mapping_tree *children[2];
	struct mapping *mapping;
	uint32_t references;
	int32_t height;
};

#define NODE_BYTES (sizeof(struct mapping_tree) + MALLOC_OVERHEAD_BYTES)
/* At each level a change copies one node, and a double rotation two more. */
#define COPIES_PER_LEVEL 3

static int height_of(const struct mapping_tree *tree)
{
	return tree ? tree->height : 0;
}

struct mapping_tree *mapping_tree_share(struct mapping_tree *tree)
{
	if (tree)
		tree->references++;
	return tree;
}

bool mapping_tree_is_shared(const struct mapping_tree *tree)
{
	return tree && tree->references > 1;
}

// NOLINTBEGIN(misc-no-recursion): no deeper than the tree, which is balanced.

void mapping_tree_drop(struct mapping_pool *pool, struct mapping_tree *tree)
{
	if (!tree || --tree->references)
		return;
	mapping_tree_drop(pool, tree->children[LOWER]);
	mapping_tree_drop(pool, tree->children[HIGHER]);
	mapping_pool_unref(pool, tree->mapping);
	pool->bytes -= NODE_BYTES;
	free(tree);
}

struct mapping *mapping_tree_next(const struct mapping_tree *tree, uint64_t address)
{
	struct mapping *next = NULL;

	while (tree) {
		bool ends_above = tree->mapping->end > address;
		if (ends_above)
			next = tree->mapping;
		if (ends_above && next->start <= address)
			break;
		tree = tree->children[ends_above ? LOWER : HIGHER];
	}
	return next;
}

struct mapping *mapping_tree_find(const struct mapping_tree *tree, uint64_t address)
{
	struct mapping *next = mapping_tree_next(tree, address);
	return next && next->start <= address ? next : NULL;
}

void mapping_tree_visit(const struct mapping_tree *tree, void (*visit)(struct mapping *mapping, void *context),
			void *context)
{
	for (; tree; tree = tree->children[HIGHER]) {
		mapping_tree_visit(tree->children[LOWER], visit, context);
		visit(tree->mapping, context);
	}
}

/* Allocates all the nodes that one change can need, so that it cannot fail halfway. */
static int reserve(struct mapping_pool *pool, const struct mapping_tree *tree)
{
	while (pool->spare_count < (size_t)(height_of(tree) + 1) * COPIES_PER_LEVEL) {
		struct mapping_tree *node = malloc(sizeof(*node));
		if (!node)
			return -ENOMEM;
		node->children[LOWER] = pool->spare_nodes;
		pool->spare_nodes = node;
		pool->spare_count++;
	}
	return 0;
}

void mapping_tree_free_spares(struct mapping_pool *pool)
{
	for (; pool->spare_count; pool->spare_count--)
		free(TAKE_OR(pool->spare_nodes, pool->spare_nodes->children[LOWER]));
}

static struct mapping_tree *new_leaf(struct mapping_pool *pool, struct mapping *mapping)
{
	struct mapping_tree *node = pool->spare_nodes;

	pool->spare_nodes = node->children[LOWER];
	pool->spare_count--;
	pool->bytes += NODE_BYTES;
	*node = (struct mapping_tree){ .mapping = mapping_pool_ref(mapping), .references = 1, .height = 1 };
	return node;
}

/* Makes the node at `link` safe to change: one that other trees share is replaced by a copy. */
static struct mapping_tree *unshare(struct mapping_pool *pool, struct mapping_tree **link)
{
	struct mapping_tree *node = *link;
	if (node->references == 1)
		return node;

	struct mapping_tree *copy = new_leaf(pool, node->mapping);
	copy->children[LOWER] = mapping_tree_share(node->children[LOWER]);
	copy->children[HIGHER] = mapping_tree_share(node->children[HIGHER]);
	copy->height = node->height;
	node->references--;
	return *link = copy;
}

static void measure(struct mapping_tree *node)
{
	node->height = 1 + MAX(height_of(node->children[LOWER]), height_of(node->children[HIGHER]));
}

/* The child on that side takes its parent's place. */
static void rotate(struct mapping_pool *pool, struct mapping_tree **link, enum side side)
{
	struct mapping_tree *parent = unshare(pool, link), *child = unshare(pool, &parent->children[side]);

	parent->children[side] = child->children[!side];
	child->children[!side] = parent;
	measure(parent);
	measure(child);
	*link = child;
}

static void rebalance(struct mapping_pool *pool, struct mapping_tree **link)
{
	struct mapping_tree *node = *link;
	int lean = height_of(node->children[HIGHER]) - height_of(node->children[LOWER]);
	enum side tall = lean > 0 ? HIGHER : LOWER;
	const struct mapping_tree *child = node->children[tall];

	if (!child || abs(lean) < 2) {
		measure(node);
		return;
	}
	if (height_of(child->children[!tall]) > height_of(child->children[tall]))
		rotate(pool, &node->children[tall], !tall);
	rotate(pool, link, tall);
}

static void insert(struct mapping_pool *pool, struct mapping_tree **link, struct mapping *mapping)
{
	if (!*link) {
		*link = new_leaf(pool, mapping);
		return;
	}

	struct mapping_tree *node = unshare(pool, link);
	insert(pool, &node->children[mapping->start > node->mapping->start ? HIGHER : LOWER], mapping);
	rebalance(pool, link);
}

static void remove_at(struct mapping_pool *pool, struct mapping_tree **link, uint64_t start)
{
	struct mapping_tree *node = unshare(pool, link);

	if (node->mapping->start != start) {
		remove_at(pool, &node->children[start > node->mapping->start ? HIGHER : LOWER], start);
	} else if (node->children[LOWER] && node->children[HIGHER]) {
		struct mapping *successor = mapping_pool_ref(mapping_tree_next(node->children[HIGHER], 0));
		mapping_pool_unref(pool, node->mapping);
		node->mapping = successor;
		remove_at(pool, &node->children[HIGHER], successor->start);
	} else {
		*link = mapping_tree_share(node->children[node->children[LOWER] ? LOWER : HIGHER]);
		mapping_tree_drop(pool, node);
		return;
	}
	rebalance(pool, link);
}

// NOLINTEND(misc-no-recursion)

int mapping_tree_insert(struct mapping_pool *pool, struct mapping_tree **tree, struct mapping *mapping)
{
	int err = reserve(pool, *tree);
	if (!err)
		insert(pool, tree, mapping);
	return err;
}

int mapping_tree_remove(struct mapping_pool *pool, struct mapping_tree **tree, const struct mapping *mapping)
{
	int err = reserve(pool, *tree);
	if (!err)
		remove_at(pool, tree, mapping->start);
	return err;
}
