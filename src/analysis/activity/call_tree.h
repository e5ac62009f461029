/* The call trees of a window's programs, by function. Threads that run the same code share their nodes. */
#pragma once

#include "analysis/activity/site.h"
#include "base/table.h"

struct node {
	/* Of the path from the root, so it is the same in every window. */
	uint64_t hash;
	/* Where in the parent it was first seen to be called; 0 if that is not known. */
	uint64_t called_from;
	/* Belongs to the profile in which the node was first seen. */
	const char *name;
	/* A root is its own parent. */
	uint32_t parent;
	uint32_t depth;
	/* The application's frames on the path, with this one. */
	uint32_t own_depth;
	enum code_origin origin;
};

/* A stack's place in the tree. */
struct path {
	uint32_t leaf;
	/* The innermost frame of the application, or the root if there is none. */
	uint32_t site;
	/* The innermost frame of the application or of a script, or the leaf if there is none. */
	uint32_t caller;
	/* The address in the site, which tells two calls of one function apart. */
	uint64_t address;
	bool is_in_kernel;
	bool has_runtime;
};

struct call_tree {
	ARRAY(struct node) nodes;
	struct table by_hash;
};

void call_tree_init(struct call_tree *tree);
void call_tree_release(struct call_tree *tree);

static inline const struct node *call_tree_node(const struct call_tree *tree, uint32_t node)
{
	return &tree->nodes.items[node];
}

/* `program` is any number that is the same for all threads of one program. */
int call_tree_add(struct call_tree *tree, uint64_t program, struct sites *sites, struct stack stack, struct path *ret);

/* The node itself if it is not deeper than that. */
uint32_t call_tree_ancestor_at(const struct call_tree *tree, uint32_t node, uint32_t depth);

/* The deepest node on both paths, which must have one root. */
uint32_t call_tree_fork(const struct call_tree *tree, uint32_t one, uint32_t other);

uint64_t hash_pair(uint64_t first, uint64_t second);
uint64_t hash_text(const char *text);
