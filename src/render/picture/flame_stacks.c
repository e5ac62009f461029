#include "render/picture/flame_stacks.h"

#include <string.h>

#define KEY_BITS 64
#define PREFETCH_DISTANCE 8
/* Knuth's MMIX generator. */
#define RANDOM_MULTIPLIER UINT64_C(6364136223846793005)

struct used_frame {
	const char *text;
	enum frame_type type;
	uint32_t *name;
};

typedef ARRAY(struct used_frame) used_frames;

/* Stacks that agree on their first `level` frames, and have the next few as their sort key. */
struct run {
	uint32_t first;
	uint32_t end;
	uint32_t level;
	/* The least that the first of them will share with the stack before the run. */
	uint32_t shared;
};

typedef ARRAY(struct run) runs;

void flame_stacks_release(struct flame_stacks *stacks)
{
	free(stacks->names.items);
	free(stacks->stacks.items);
	for (size_t i = 0; i < LENGTH(stacks->name_of_frame); i++)
		free(stacks->name_of_frame[i]);
	intern_release(&stacks->completed);
}

static int add_side(struct flame_stacks *stacks, enum side side, const struct profile *profile, used_frames *used)
{
	const struct sample *samples = profile_samples(profile);
	size_t sample_count = profile_sample_count(profile), frame_count = profile_frame_count(profile);
	uint32_t *names = stacks->name_of_frame[side] = calloc(frame_count + 1, sizeof(*names));

	if (!names || ARRAY_RESERVE(stacks->stacks, sample_count) || ARRAY_RESERVE(*used, frame_count))
		return -ENOMEM;

	for (size_t i = 0; i < sample_count; i++) {
		struct stack stack = profile_stack(profile, samples[i].stack);
		struct flame_stack *added = &stacks->stacks.items[stacks->stacks.count++];

		*added = (struct flame_stack){ .frames = stack.frames, .depth = stack.depth, .numbering = side };
		if (samples[i].labels != PROFILE_NO_LABELS)
			added->cause = cause_of_labels(profile, samples[i].labels);
		stacks->has_causes |= added->cause != CAUSE_UNKNOWN;
		added->weights[side] = samples[i].weight;
		for (size_t level = 0; level < stack.depth; level++)
			names[stack.frames[level]] = true;
	}
	for (uint32_t id = 0; id < frame_count; id++) {
		if (!names[id])
			continue;
		struct frame frame = profile_frame(profile, id);
		used->items[used->count++] = (struct used_frame){ frame.name, frame.type, &names[id] };
	}
	return 0;
}

static int compare_frames(const void *first_frame, const void *second_frame)
{
	const struct used_frame *first = first_frame, *second = second_frame;
	int order = strcmp(first->text, second->text);
	return order ? order : (int)first->type - (int)second->type;
}

static int number_names(struct flame_stacks *stacks, used_frames *used)
{
	if (ARRAY_RESERVE(stacks->names, used->count + 1))
		return -ENOMEM;
	stacks->names.items[stacks->names.count++] = (struct flame_name){ "all", FRAME_MARKER, { TONE_GROUP, 0 } };

	if (used->count)
		qsort(used->items, used->count, sizeof(*used->items), compare_frames);
	ARRAY_FOREACH(frame, *used) {
		if (frame == used->items || compare_frames(frame - 1, frame))
			stacks->names.items[stacks->names.count++] =
				(struct flame_name){ frame->text, frame->type,
						     palette_for_frame(frame->text, frame->type) };
		*frame->name = stacks->names.count - 1;
	}
	return 0;
}

int flame_stacks_collect(struct flame_stacks *stacks, const struct profile *before, const struct profile *after)
{
	used_frames used = { 0 };

	int err = add_side(stacks, SIDE_AFTER, after, &used);
	if (!err && before)
		err = add_side(stacks, SIDE_BEFORE, before, &used);
	if (!err)
		err = number_names(stacks, &used);
	free(used.items);
	if (!err)
		err = flame_stacks_complete_sleepers(stacks);
	return err ? err : flame_stacks_sort(stacks, false);
}

static uint32_t bits_of_name(const struct flame_stacks *stacks)
{
	return KEY_BITS - __builtin_clzll(stacks->names.count);
}

static uint32_t levels_in_key(const struct flame_stacks *stacks)
{
	return KEY_BITS / bits_of_name(stacks);
}

/* Levels past a stack's end are 0, which no frame's name is, so it sorts before the stacks that go on from it. */
static void load_keys(const struct flame_stacks *stacks, struct run run)
{
	struct flame_stack *end = stacks->stacks.items + run.end;
	uint32_t bits = bits_of_name(stacks), end_level = run.level + levels_in_key(stacks);

	for (struct flame_stack *stack = stacks->stacks.items + run.first; stack < end; stack++) {
		uint64_t key = 0;
		if (end - stack > PREFETCH_DISTANCE)
			__builtin_prefetch(stack[PREFETCH_DISTANCE].frames + run.level);
		for (uint32_t level = run.level; level < end_level; level++)
			key = key << bits | (level < stack->depth ? flame_stacks_name_at(stacks, stack, level) : 0);
		stack->sort_key = key;
	}
}

static void swap(struct flame_stack *first, struct flame_stack *second)
{
	struct flame_stack kept = *first;
	*first = *second;
	*second = kept;
}

/* Leaves the stacks whose key is the pivot together, after those with a smaller key, and returns where they are. */
static struct run partition(struct flame_stack *stacks, struct run run, uint64_t pivot)
{
	for (uint32_t next = run.first; next < run.end;) {
		if (stacks[next].sort_key == pivot)
			next++;
		else if (stacks[next].sort_key < pivot)
			swap(&stacks[run.first++], &stacks[next++]);
		else
			swap(&stacks[next], &stacks[--run.end]);
	}
	return run;
}

static uint32_t count_shared(const struct flame_stacks *stacks, const struct flame_stack *first,
			     const struct flame_stack *second, uint32_t level)
{
	while (level < first->depth && level < second->depth &&
	       flame_stacks_name_at(stacks, first, level) == flame_stacks_name_at(stacks, second, level))
		level++;
	return level;
}

static int compare_causes(const void *first, const void *second)
{
	return ((const struct flame_stack *)first)->cause - ((const struct flame_stack *)second)->cause;
}

/* Runs are finished from left to right, so the sorted stacks can gather at the start of the array. */
static void keep_one_for_each_cause(struct flame_stacks *stacks, struct run run, size_t *kept_count)
{
	struct flame_stack *items = stacks->stacks.items;

	if (stacks->has_causes)
		qsort(items + run.first, run.end - run.first, sizeof(*items), compare_causes);
	for (uint32_t i = run.first; i < run.end;) {
		struct flame_stack merged = items[i++];

		for (; i < run.end && items[i].cause == merged.cause; i++)
			for (enum side side = 0; side < SIDE_COUNT; side++)
				merged.weights[side] += items[i].weights[side];
		merged.shared = *kept_count ? count_shared(stacks, &items[*kept_count - 1], &merged, run.shared) : 0;
		items[(*kept_count)++] = merged;
	}
}

static int split(struct flame_stacks *stacks, struct run run, uint64_t pivot, runs *pending)
{
	struct run equal = partition(stacks->stacks.items, run, pivot);
	struct run less = { run.first, equal.first, run.level, run.shared };
	struct run greater = { equal.end, run.end, run.level, run.level };

	if (less.first < less.end)
		equal.shared = run.level;
	equal.level += levels_in_key(stacks);
	if (equal.level <= stacks->stacks.items[equal.first].depth && equal.end - equal.first > 1)
		load_keys(stacks, equal);

	const struct run parts[] = { greater, equal, less };
	for (size_t i = 0; i < LENGTH(parts); i++)
		if (parts[i].first < parts[i].end && ARRAY_PUSH(*pending, parts[i]))
			return -ENOMEM;
	return 0;
}

/* Multikey quicksort. Comparing whole stacks, as qsort() would, reads their long common starts again and again. */
int flame_stacks_sort(struct flame_stacks *stacks, bool reversed)
{
	struct run whole = { .end = stacks->stacks.count };
	runs pending = { 0 };
	size_t kept_count = 0;
	uint64_t random = 1;

	stacks->reversed = reversed;
	if (!whole.end)
		return 0;
	load_keys(stacks, whole);

	int err = ARRAY_PUSH(pending, whole);
	while (!err && pending.count) {
		struct run run = pending.items[--pending.count];
		const struct flame_stack *first = &stacks->stacks.items[run.first];

		if (run.end - run.first == 1 || run.level > first->depth) {
			keep_one_for_each_cause(stacks, run, &kept_count);
			continue;
		}
		random = random * RANDOM_MULTIPLIER + 1;
		err = split(stacks, run, first[(uint32_t)(random >> 32) % (run.end - run.first)].sort_key, &pending);
	}
	free(pending.items);
	stacks->stacks.count = kept_count;
	return err;
}

uint64_t flame_stacks_weight_of(const struct flame_stacks *stacks, enum side side, const char *name)
{
	uint32_t wanted = FLAME_ROOT_NAME + 1;
	uint64_t weight = 0;

	while (wanted < stacks->names.count && strcmp(stacks->names.items[wanted].text, name) != 0)
		wanted++;
	if (wanted == stacks->names.count)
		return 0;

	ARRAY_FOREACH(stack, stacks->stacks) {
		uint32_t level = 0;
		while (level < stack->depth && flame_stacks_name_at(stacks, stack, level) != wanted)
			level++;
		if (level < stack->depth)
			weight += stack->weights[side];
	}
	return weight;
}
