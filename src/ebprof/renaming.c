#include "ebprof/renaming.h"

#include "base/array.h"

/* What becomes of one frame of the source. */
struct fate {
	uint32_t first_offered;
	uint32_t offered_count;
	uint32_t copy; /* counted from 1 */
};

struct renaming {
	const struct profile *from;
	struct profile *into;
	struct fate *fates;
	ARRAY(uint32_t) offered; /* outermost first */
	ARRAY(uint32_t) stack;
};

int renaming_new(const struct profile *from, struct renaming **ret)
{
	CLEANUP(renaming_free) struct renaming *renaming = calloc(1, sizeof(*renaming));
	if (!renaming)
		return -ENOMEM;

	renaming->from = from;
	renaming->fates = calloc(profile_frame_count(from) + 1, sizeof(*renaming->fates));
	if (!renaming->fates || profile_new(profile_description(from), &renaming->into))
		return -ENOMEM;

	*ret = TAKE(renaming);
	return 0;
}

void renaming_free(struct renaming *renaming)
{
	if (!renaming)
		return;

	profile_free(renaming->into);
	free(renaming->fates);
	free(renaming->offered.items);
	free(renaming->stack.items);
	free(renaming);
}

int renaming_offer(struct renaming *renaming, uint32_t frame, const struct object_frame *frames, size_t count)
{
	struct frame named = profile_frame(renaming->from, frame);
	size_t first = renaming->offered.count;

	for (size_t i = count; i--;) {
		uint32_t id = 0;
		named.name = frames[i].function;
		named.type = frames[i].inlined ? FRAME_INLINED : FRAME_USER;
		named.file = frames[i].file;
		named.line = frames[i].line;
		int err = profile_add_frame(renaming->into, &named, &id) ?: ARRAY_PUSH(renaming->offered, id);
		if (err)
			return err;
	}

	renaming->fates[frame].first_offered = first;
	renaming->fates[frame].offered_count = count;
	return 0;
}

/* `frames` is a frame and those inlined into it. */
static bool offer_says_more(const struct renaming *renaming, const uint32_t *frames, size_t count)
{
	struct fate fate = renaming->fates[frames[0]];
	struct frame old = profile_frame(renaming->from, frames[0]);

	if (fate.offered_count != count)
		return fate.offered_count > count;
	return frame_is_unnamed(old.name) || !*old.file;
}

static int push_copy(struct renaming *renaming, uint32_t frame)
{
	struct fate *fate = &renaming->fates[frame];

	if (!fate->copy) {
		struct frame old = profile_frame(renaming->from, frame);
		int err = profile_add_frame(renaming->into, &old, &fate->copy);
		if (err)
			return err;
		fate->copy++;
	}
	return ARRAY_PUSH(renaming->stack, fate->copy - 1);
}

static int push_frames(struct renaming *renaming, const uint32_t *frames, size_t count)
{
	struct fate fate = renaming->fates[frames[0]];
	bool replace = offer_says_more(renaming, frames, count);
	int err = 0;

	for (size_t i = 0; !err && i < (replace ? fate.offered_count : count); i++)
		err = replace ? ARRAY_PUSH(renaming->stack, renaming->offered.items[fate.first_offered + i])
			      : push_copy(renaming, frames[i]);
	return err;
}

static int copy_stack(struct renaming *renaming, struct stack stack, uint32_t *ret_id)
{
	renaming->stack.count = 0;
	for (size_t start = 0, end = 0; start < stack.depth; start = end) {
		end = start + 1;
		while (end < stack.depth && profile_frame(renaming->from, stack.frames[end]).type == FRAME_INLINED)
			end++;

		int err = push_frames(renaming, stack.frames + start, end - start);
		if (err)
			return err;
	}
	return profile_add_stack(renaming->into, renaming->stack.items, renaming->stack.count, ret_id);
}

int renaming_finish(struct renaming *renaming, struct profile **ret)
{
	const struct sample *samples = profile_samples(renaming->from);
	struct sample copy = { 0 };

	for (size_t i = 0; i < profile_sample_count(renaming->from); i++) {
		struct label labels[PROFILE_MAX_LABELS];
		size_t label_count = profile_labels(renaming->from, samples[i].labels, labels);
		uint32_t previous_stack = copy.stack;
		int err = 0;

		copy = samples[i];
		if (i && samples[i].stack == samples[i - 1].stack)
			copy.stack = previous_stack;
		else
			err = copy_stack(renaming, profile_stack(renaming->from, samples[i].stack), &copy.stack);
		if (!err)
			err = profile_add_labels(renaming->into, labels, label_count, &copy.labels)
				      ?: profile_add_sample(renaming->into, &copy);
		if (err)
			return err;
	}

	profile_compact(renaming->into);
	*ret = TAKE(renaming->into);
	return 0;
}
