/* Mappings that do not overlap, in order of address: an AVL tree whose nodes are counted and copied on write.
 * A copy of a whole tree is therefore one more reference, and a change to either costs a logarithm of its size.
 * NULL is the empty tree. */
#pragma once

#include "process/mapping_pool.h"

struct mapping_tree;

struct mapping_tree *mapping_tree_share(struct mapping_tree *tree);
void mapping_tree_drop(struct mapping_pool *pool, struct mapping_tree *tree);
bool mapping_tree_is_shared(const struct mapping_tree *tree);

/* The first mapping that ends above the address, or NULL. */
struct mapping *mapping_tree_next(const struct mapping_tree *tree, uint64_t address);
/* The mapping that holds the address, or NULL. */
struct mapping *mapping_tree_find(const struct mapping_tree *tree, uint64_t address);

void mapping_tree_visit(const struct mapping_tree *tree, void (*visit)(struct mapping *mapping, void *context),
			void *context);

/* These two return 0 or -ENOMEM, and then the tree is as it was. The tree takes a reference of its own. */
int mapping_tree_insert(struct mapping_pool *pool, struct mapping_tree **tree, struct mapping *mapping);
/* The mapping must be in the tree. */
int mapping_tree_remove(struct mapping_pool *pool, struct mapping_tree **tree, const struct mapping *mapping);

void mapping_tree_free_spares(struct mapping_pool *pool);
