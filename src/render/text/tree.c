#include "render/text/tree.h"

#include <string.h>

#include "analysis/function_weights.h"
#include "render/text/sheet.h"

#define NO_FUNCTION UINT32_MAX

struct path {
	struct stack stack;
	uint64_t weight;
};

/* Paths that agree in their first `depth` functions. Once the paths are sorted they are neighbours, so no tree is
 * built, and the light branches are never looked into. */
struct branch {
	size_t first;
	size_t end;
	size_t depth;
	uint64_t weight;
	const char *name;
	/* If not 0, it stands for so many light branches. */
	size_t hidden;
};

struct walk {
	const struct tree_options *options;
	struct intern names;
	struct function_weights tally;
	struct path *paths;
	/* The next is last. */
	ARRAY(struct branch) pending;
	struct sheet sheet;
};

static void walk_release_cleanup(struct walk *walk)
{
	intern_release(&walk->names);
	function_weights_release_cleanup(&walk->tally);
	free(walk->paths);
	free(walk->pending.items);
	sheet_release_cleanup(&walk->sheet);
}

static uint32_t function_at(const struct walk *walk, const struct path *path, size_t depth)
{
	if (depth >= path->stack.depth)
		return NO_FUNCTION;
	return walk->tally
		.function_of_frame[path->stack.frames[walk->options->reverse ? path->stack.depth - 1 - depth : depth]];
}

static int compare_paths(const void *left, const void *right, void *walk)
{
	for (size_t depth = 0;; depth++) {
		uint32_t left_function = function_at(walk, left, depth),
			 right_function = function_at(walk, right, depth);
		if (left_function != right_function || left_function == NO_FUNCTION)
			return (left_function > right_function) - (left_function < right_function);
	}
}

static int compare_lightest_first(const void *left_pointer, const void *right_pointer)
{
	const struct branch *left = left_pointer, *right = right_pointer;

	if (!left->hidden != !right->hidden)
		return left->hidden ? -1 : 1;
	if (left->weight != right->weight)
		return left->weight < right->weight ? -1 : 1;
	return strcmp(right->name, left->name);
}

/* Queues the branches of `parent`, and gives the weight that ends in it. */
static int split(struct walk *walk, struct branch parent, uint64_t *ret_ending)
{
	double min_weight = walk->options->min_share * (double)profile_total(walk->tally.profile);
	bool too_deep = walk->options->max_depth && parent.depth >= walk->options->max_depth;
	struct branch light = { .depth = parent.depth + 1, .name = "" };
	size_t first_child = walk->pending.count;

	*ret_ending = 0;
	for (size_t at = parent.first; at < parent.end;) {
		uint32_t function = function_at(walk, &walk->paths[at], parent.depth);
		struct branch child = { .first = at, .depth = parent.depth + 1 };
		for (; at < parent.end && function_at(walk, &walk->paths[at], parent.depth) == function; at++)
			child.weight += walk->paths[at].weight;
		child.end = at;

		if (function == NO_FUNCTION) {
			*ret_ending = child.weight;
		} else if (too_deep || (double)child.weight < min_weight) {
			light.weight += child.weight;
			light.hidden++;
		} else {
			child.name = function_weights_name(&walk->tally, function);
			if (ARRAY_PUSH(walk->pending, child))
				return -ENOMEM;
		}
	}
	if (light.hidden && !too_deep && ARRAY_PUSH(walk->pending, light))
		return -ENOMEM;
	if (walk->pending.count > first_child)
		qsort(walk->pending.items + first_child, walk->pending.count - first_child, sizeof(struct branch),
		      compare_lightest_first);
	return 0;
}

static int add_branch(struct walk *walk, struct branch branch)
{
	struct sheet_row row = { .name = branch.name, .indent = branch.depth - 1 };
	uint64_t ending = 0;

	sheet_weight_cells(walk->tally.profile, branch.weight, row.cells);
	if (branch.hidden)
		row.remark = sheet_cell("(%zu lighter)", branch.hidden);
	else if (split(walk, branch, &ending))
		return -ENOMEM;
	if (!branch.hidden && !walk->options->reverse)
		sheet_weight_cells(walk->tally.profile, ending, row.cells + SHEET_WEIGHT_CELLS);
	sheet_add(&walk->sheet, &row);
	return 0;
}

int tree_write(const struct profile *profile, const struct tree_options *options, FILE *stream)
{
	size_t count = profile_sample_count(profile);
	CLEANUP(walk_release)
	struct walk walk = { .options = options, .paths = calloc(count + 1, sizeof(struct path)) };
	struct sheet_row titles = { .name = options->reverse ? "FUNCTION, THEN ITS CALLERS" : "FUNCTION" };
	uint64_t ending = 0;

	int err = walk.paths ? function_weights_make(&walk.tally, profile, &walk.names) : -ENOMEM;
	if (err)
		return err;
	for (size_t i = 0; i < count; i++) {
		const struct sample *sample = &profile_samples(profile)[i];
		walk.paths[i] = (struct path){ profile_stack(profile, sample->stack), sample->weight };
	}
	qsort_r(walk.paths, count, sizeof(*walk.paths), compare_paths, &walk);

	sheet_weight_titles(profile, options->reverse ? "SELF" : "TOTAL", titles.cells);
	if (!options->reverse)
		sheet_weight_titles(profile, "SELF", titles.cells + SHEET_WEIGHT_CELLS);
	sheet_add(&walk.sheet, &titles);
	err = split(&walk, (struct branch){ .end = count }, &ending);
	while (!err && walk.pending.count)
		err = add_branch(&walk, walk.pending.items[--walk.pending.count]);
	if (err)
		return err;

	sheet_write_heading(profile, stream);
	err = sheet_write(&walk.sheet, stream);
	sheet_write_margin_note(profile, stream);
	return err;
}
