#include "analysis/activity/call_tree.h"

#include <string.h>

uint64_t hash_pair(uint64_t first, uint64_t second)
{
	uint64_t both[] = { first, second };
	return hash_bytes(both, sizeof(both));
}

uint64_t hash_text(const char *text)
{
	return text ? hash_bytes(text, strlen(text)) : 0;
}

void call_tree_init(struct call_tree *tree)
{
	*tree = (struct call_tree){ .by_hash = TABLE_OF(uint64_t, uint32_t) };
}

void call_tree_release(struct call_tree *tree)
{
	free(tree->nodes.items);
	table_release(&tree->by_hash);
}

static int add_node(struct call_tree *tree, struct node node, uint32_t *ret)
{
	bool is_new = false;
	uint32_t *known = ARRAY_RESERVE(tree->nodes, 1) ? NULL : table_insert(&tree->by_hash, &node.hash, &is_new);

	if (!known)
		return -ENOMEM;
	if (is_new) {
		*known = tree->nodes.count;
		node.parent = node.depth ? node.parent : *known;
		tree->nodes.items[tree->nodes.count++] = node;
	}
	*ret = *known;
	return 0;
}

static bool is_script(const struct sites *sites, uint32_t frame)
{
	return profile_frame(sites->profile, frame).type == FRAME_JIT;
}

/* The frames that start a thread are left out. So are an interpreter's own, which differ from one call of a script's
 * function to the next. Returns the first frame to keep. */
static size_t find_start(struct sites *sites, struct stack stack, bool *ret_has_script)
{
	size_t start = stack.depth;

	*ret_has_script = false;
	for (size_t i = stack.depth; i--;) {
		*ret_has_script |= is_script(sites, stack.frames[i]);
		if (is_script(sites, stack.frames[i]) || sites_origin(sites, stack.frames[i]) == CODE_APPLICATION)
			start = i;
	}
	return start < stack.depth ? start : 0;
}

int call_tree_add(struct call_tree *tree, uint64_t program, struct sites *sites, struct stack stack, struct path *ret)
{
	struct path path = { 0 };
	uint64_t called_from = 0;
	bool has_script, has_caller = false;

	if (add_node(tree, (struct node){ .hash = program, .name = "", .origin = CODE_MARKER }, &path.leaf))
		return -ENOMEM;
	path.site = path.leaf;
	for (size_t i = find_start(sites, stack, &has_script); i < stack.depth; i++) {
		struct frame frame = profile_frame(sites->profile, stack.frames[i]);
		enum code_origin origin = sites_origin(sites, stack.frames[i]);
		bool is_caller = origin == CODE_APPLICATION || frame.type == FRAME_JIT;

		path.is_in_kernel |= origin == CODE_KERNEL;
		path.has_runtime |= origin == CODE_RUNTIME;
		if (origin >= CODE_KERNEL || (has_script && !is_caller))
			continue;

		const struct node *parent = call_tree_node(tree, path.leaf);
		struct node node = {
			.hash = hash_pair(parent->hash, hash_text(frame.name)),
			.called_from = called_from,
			.name = frame.name,
			.parent = path.leaf,
			.depth = parent->depth + 1,
			.own_depth = parent->own_depth + (origin == CODE_APPLICATION),
			.origin = origin,
		};
		if (add_node(tree, node, &path.leaf))
			return -ENOMEM;
		called_from = frame.address;
		has_caller |= is_caller;
		if (is_caller || !has_caller)
			path.caller = path.leaf;
		if (origin == CODE_APPLICATION) {
			path.site = path.leaf;
			path.address = frame.address;
		}
	}
	path.caller = has_caller ? path.caller : path.leaf;
	*ret = path;
	return 0;
}

uint32_t call_tree_ancestor_at(const struct call_tree *tree, uint32_t node, uint32_t depth)
{
	while (call_tree_node(tree, node)->depth > depth)
		node = call_tree_node(tree, node)->parent;
	return node;
}

uint32_t call_tree_fork(const struct call_tree *tree, uint32_t one, uint32_t other)
{
	one = call_tree_ancestor_at(tree, one, call_tree_node(tree, other)->depth);
	other = call_tree_ancestor_at(tree, other, call_tree_node(tree, one)->depth);
	while (one != other && call_tree_node(tree, one)->depth) {
		one = call_tree_node(tree, one)->parent;
		other = call_tree_node(tree, other)->parent;
	}
	return one;
}
