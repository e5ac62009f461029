/* The layout of the SVG as it is before any script runs. web/layout.js lays out every later view. */
#include "render/picture/flame_picture.h"

/* In pixels. */
#define THINNEST_CROWD 0.25
/* A frame takes the colour of a cause that has this share of it. */
#define CLEAR_CAUSE_SHARE 0.9

struct layout {
	const struct flame_picture *picture;
	flame_boxes *boxes;
	double pixels_per_weight;
	double thinnest;
};

/* The frame at `level` that starts with this stack. The root is at level 0. */
static struct flame_box measure(const struct layout *layout, uint32_t level, uint32_t first, uint32_t limit)
{
	const struct flame_stacks *stacks = &layout->picture->stacks;
	const struct flame_stack *items = stacks->stacks.items;
	const double *factors = layout->picture->factors;
	struct flame_box box = { .level = level, .first_stack = first, .end_stack = first };
	uint64_t sums[SIDE_COUNT] = { 0 };

	for (; box.end_stack < limit && (box.end_stack == first || items[box.end_stack].shared >= level);
	     box.end_stack++) {
		const uint64_t *weights = items[box.end_stack].weights;

		sums[SIDE_BEFORE] += weights[SIDE_BEFORE];
		sums[SIDE_AFTER] += weights[SIDE_AFTER];
		box.width += MAX((double)weights[SIDE_BEFORE] * factors[SIDE_BEFORE],
				 (double)weights[SIDE_AFTER] * factors[SIDE_AFTER]);
	}
	for (enum side side = 0; side < SIDE_COUNT; side++)
		box.total[side] = (double)sums[side] * factors[side];
	box.width *= layout->pixels_per_weight;
	return box;
}

static enum cause find_cause(const struct flame_stacks *stacks, const struct flame_box *box)
{
	uint64_t sums[CAUSE_COUNT] = { 0 };

	for (uint32_t i = box->first_stack; i < box->end_stack; i++)
		sums[stacks->stacks.items[i].cause] += stacks->stacks.items[i].weights[SIDE_AFTER];
	for (enum cause cause = 0; cause < CAUSE_MIXED; cause++)
		if ((double)sums[cause] >= CLEAR_CAUSE_SHARE * box->total[SIDE_AFTER])
			return cause;
	return CAUSE_MIXED;
}

/* The stacks that end in a frame come first among its own. */
static uint32_t first_longer_stack(const struct flame_stacks *stacks, const struct flame_box *box)
{
	uint32_t next = box->first_stack;

	while (next < box->end_stack && stacks->stacks.items[next].depth == box->level)
		next++;
	return next;
}

/* Read from the leaf, all the weight of the first row is its own, and none of any other row's is. */
static void describe(const struct layout *layout, struct flame_box *box)
{
	const struct flame_stacks *stacks = &layout->picture->stacks;
	const struct flame_stack *items = stacks->stacks.items;
	uint32_t end = first_longer_stack(stacks, box);

	if (stacks->reversed && box->level)
		end = box->level == 1 ? box->end_stack : box->first_stack;
	box->name =
		box->level ? flame_stacks_name_at(stacks, &items[box->first_stack], box->level - 1) : FLAME_ROOT_NAME;
	for (uint32_t i = box->first_stack; i < end; i++)
		for (enum side side = 0; side < SIDE_COUNT; side++)
			box->self[side] += (double)items[i].weights[side] * layout->picture->factors[side];
	if (layout->picture->by_reason)
		box->cause = find_cause(stacks, box);
}

static void join_crowd(struct flame_box *crowd, const struct flame_box *box)
{
	if (!crowd->crowd_size) {
		*crowd = *box;
	} else {
		crowd->width += box->width;
		for (enum side side = 0; side < SIDE_COUNT; side++)
			crowd->total[side] += box->total[side];
	}
	crowd->crowd_size++;
}

static int place(const struct layout *layout, struct flame_box box)
{
	if (box.width < THINNEST_CROWD)
		return 0;
	if (box.crowd_size <= 1) {
		box.crowd_size = 0;
		describe(layout, &box);
	}
	return ARRAY_PUSH(*layout->boxes, box);
}

static int place_children(const struct layout *layout, struct flame_box parent)
{
	uint32_t next = first_longer_stack(&layout->picture->stacks, &parent);
	struct flame_box crowd = { 0 };
	double x = parent.x;

	while (next < parent.end_stack) {
		struct flame_box child = measure(layout, parent.level + 1, next, parent.end_stack);

		child.x = x;
		x += child.width;
		next = child.end_stack;
		if (child.width < layout->thinnest) {
			join_crowd(&crowd, &child);
			continue;
		}
		if (place(layout, crowd) || place(layout, child))
			return -ENOMEM;
		crowd = (struct flame_box){ 0 };
	}
	return place(layout, crowd);
}

int flame_lay_out(const struct flame_picture *picture, double width, double thinnest, flame_boxes *boxes)
{
	struct layout layout = { .picture = picture, .boxes = boxes, .pixels_per_weight = 1, .thinnest = thinnest };
	struct flame_box root = measure(&layout, 0, 0, picture->stacks.stacks.count);
	double weight = root.width;

	root.width = width;
	if (weight <= 0)
		return ARRAY_PUSH(*boxes, root);

	layout.pixels_per_weight = width / weight;
	int err = place(&layout, root);
	for (size_t i = 0; !err && i < boxes->count; i++)
		if (!boxes->items[i].crowd_size && boxes->items[i].width >= thinnest)
			err = place_children(&layout, boxes->items[i]);
	return err;
}
