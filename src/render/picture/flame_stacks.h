/* The stacks of one profile, or of the two sides of a diff, sorted by name. Sorted stacks are a flame graph: a frame
 * is a run of them with a common start, so no tree is built. The frames stay in the profiles, which must outlive this.
 */
#pragma once

#include "base/array.h"
#include "render/picture/cause.h"

/* A single profile is SIDE_AFTER. */
enum side {
	SIDE_AFTER,
	SIDE_BEFORE,
	SIDE_COUNT,
};

/* A stack's frames are numbered as in the profile of its side, or else they are names already. */
#define NUMBERING_NAMES SIDE_COUNT

struct flame_name {
	const char *text;
	enum frame_type type;
	struct paint paint;
};

struct flame_stack {
	const uint32_t *frames;
	uint32_t depth;
	uint8_t numbering;
	uint8_t cause;
	union {
		/* How many frames it has in common with the stack before it. */
		uint32_t shared;
		uint64_t sort_key;
	};
	uint64_t weights[SIDE_COUNT];
};

#define FLAME_ROOT_NAME 0

struct flame_stacks {
	/* Sorted, after the root's. */
	ARRAY(struct flame_name) names;
	uint32_t *name_of_frame[NUMBERING_NAMES + 1];
	/* Two with the same frames have different causes. */
	ARRAY(struct flame_stack) stacks;
	/* Holds the frames that are in neither profile. */
	struct intern completed;
	/* Some stack has one, since the profiles kept their verdicts. */
	bool has_causes;
	/* They are read from the leaf. */
	bool reversed;
};

/* The profiles are flat, but may keep their verdicts; `before` may be NULL. `stacks` starts zeroed, and must be
 * released even after a failure. */
int flame_stacks_collect(struct flame_stacks *stacks, const struct profile *before, const struct profile *after);
void flame_stacks_release(struct flame_stacks *stacks);

static inline void flame_stacks_release_cleanup(struct flame_stacks *stacks)
{
	flame_stacks_release(stacks);
}

/* A step of flame_stacks_collect(), before the stacks are sorted. */
int flame_stacks_complete_sleepers(struct flame_stacks *stacks);

int flame_stacks_sort(struct flame_stacks *stacks, bool reversed);

/* The weight of the stacks that hold a frame of this name. */
uint64_t flame_stacks_weight_of(const struct flame_stacks *stacks, enum side side, const char *name);

static inline uint32_t flame_stacks_name_at(const struct flame_stacks *stacks, const struct flame_stack *stack,
					    uint32_t level)
{
	return stacks
		->name_of_frame[stack->numbering][stack->frames[stacks->reversed ? stack->depth - 1 - level : level]];
}
