#include "events/matching.h"

#include <string.h>

#include "profile/labels.h"

#define MIXING_FACTOR UINT64_C(0x9e3779b97f4a7c15)
#define MIXING_SHIFT 29
/* Beside the hashes of frames. */
#define NOT_HASHED 0
#define MARKER 1
#define WAKER_MARKER 2

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * MIXING_FACTOR;
	return hash ^ hash >> MIXING_SHIFT;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	return mix(hash, text ? hash_bytes(text, strlen(text)) : 0);
}

int match_keys_init(struct match_keys *keys, const struct profile *profile, bool has_lines)
{
	*keys = (struct match_keys){ profile, has_lines, false,
				     calloc(profile_frame_count(profile) + 1, sizeof(uint64_t)),
				     calloc(profile_label_set_count(profile), sizeof(uint64_t)) };
	return keys->frames && keys->label_sets ? 0 : -ENOMEM;
}

void match_keys_release_cleanup(struct match_keys *keys)
{
	free(keys->frames);
	free(keys->label_sets);
}

static uint64_t hash_frame(struct match_keys *keys, uint32_t id)
{
	if (keys->frames[id] != NOT_HASHED)
		return keys->frames[id];

	struct frame frame = profile_frame(keys->profile, id);
	if (frame.type == FRAME_MARKER)
		return keys->frames[id] = strcmp(frame.name, "--") != 0 ? MARKER : WAKER_MARKER;
	return keys->frames[id] = mix_text(keys->has_lines ? frame.line : 0, frame.name) | (WAKER_MARKER + 1);
}

/* The CPU kind has no `state`, so only a wait's is used. */
static uint64_t hash_labels(const struct match_keys *keys, uint32_t set)
{
	const struct profile *profile = keys->profile;
	static const enum label_id deciding[] = { LABEL_TID,    LABEL_THREAD,  LABEL_PROCESS, LABEL_OBJECT,
						  LABEL_SOCKET, LABEL_CMDLINE, LABEL_CGROUP };
	const char *state = profile_label(profile, set, label_names[LABEL_STATE]);
	uint64_t hash = mix_text(1, state && strcmp(state, "running") != 0 ? state : NULL);

	for (size_t i = 0; i < LENGTH(deciding); i++)
		hash = mix_text(hash, profile_label(profile, set, label_names[deciding[i]]));
	if (!keys->ignores_reason)
		hash = mix_text(hash, profile_label(profile, set, label_names[LABEL_REASON]));
	return hash | 1;
}

uint64_t match_key(struct match_keys *keys, struct stack stack, uint32_t labels)
{
	if (keys->label_sets[labels] == NOT_HASHED)
		keys->label_sets[labels] = hash_labels(keys, labels);

	uint64_t hash = keys->label_sets[labels];
	for (size_t i = 0; i < stack.depth; i++) {
		uint64_t frame = hash_frame(keys, stack.frames[i]);
		if (frame == WAKER_MARKER)
			break;
		if (frame != MARKER)
			hash = mix(hash, frame);
	}
	return hash;
}

/* The last frame is the waker's name. */
struct stack match_waker_of(struct match_keys *keys, struct stack stack)
{
	for (size_t i = 0; i + 1 < stack.depth; i++)
		if (hash_frame(keys, stack.frames[i]) == WAKER_MARKER)
			return (struct stack){ stack.frames + i + 1, stack.depth - i - 2 };
	return (struct stack){ 0 };
}

uint64_t match_key_with_waker(struct match_keys *keys, uint64_t key, struct stack waker, bool is_root_first)
{
	for (size_t i = 0; i < waker.depth; i++) {
		uint64_t frame = hash_frame(keys, waker.frames[is_root_first ? waker.depth - 1 - i : i]);
		if (frame > WAKER_MARKER)
			key = mix(key, frame);
	}
	return key;
}

static bool is_wait(const struct profile *profile, uint32_t labels)
{
	const char *state = profile_label(profile, labels, label_names[LABEL_STATE]);
	return state && strcmp(state, "running") != 0;
}

/* Its texts are those of the profile that was judged. */
struct verdict {
	const char *activity, *evidence, *reason;
};

static int gather_verdicts(const struct profile *profile, struct table *verdicts)
{
	CLEANUP(match_keys_release) struct match_keys keys;
	const struct sample *samples = profile_samples(profile);

	if (match_keys_init(&keys, profile, false))
		return -ENOMEM;
	keys.ignores_reason = true;
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		uint32_t labels = samples[i].labels;
		bool is_new;
		if ((i && samples[i].stack == samples[i - 1].stack && labels == samples[i - 1].labels) ||
		    !is_wait(profile, labels))
			continue;

		uint64_t key = match_key(&keys, profile_stack(profile, samples[i].stack), labels);
		struct verdict *verdict = table_insert(verdicts, &key, &is_new);
		if (!verdict)
			return -ENOMEM;
		if (is_new)
			*verdict = (struct verdict){ profile_label(profile, labels, label_names[LABEL_ACTIVITY]),
						     profile_label(profile, labels, label_names[LABEL_EVIDENCE]),
						     profile_label(profile, labels, label_names[LABEL_REASON]) };
	}
	return 0;
}

struct relabeling {
	struct verdict verdict;
	uint64_t labels;
};

static int relabel(struct profile *profile, struct table *known, struct verdict verdict, uint32_t *set)
{
	struct relabeling key = { verdict, *set };
	struct label labels[PROFILE_MAX_LABELS + 3];
	bool is_new;
	uint32_t *made = table_insert(known, &key, &is_new);

	if (!made)
		return -ENOMEM;
	if (is_new) {
		size_t count = profile_labels(profile, *set, labels);
		labels[count++] = (struct label){ label_names[LABEL_ACTIVITY], verdict.activity };
		labels[count++] = (struct label){ label_names[LABEL_EVIDENCE], verdict.evidence };
		if (!profile_label(profile, *set, label_names[LABEL_REASON]))
			labels[count++] = (struct label){ label_names[LABEL_REASON], verdict.reason };
		if (profile_add_labels(profile, labels, count, made))
			return -ENOMEM;
	}
	*set = *made;
	return 0;
}

int events_copy_activity(struct events *events, const struct profile *const *judged, size_t count)
{
	static const struct verdict running = { .activity = "running" }, stalled = { .activity = "stalled" };
	CLEANUP(table_release) struct table verdicts = TABLE_OF(uint64_t, struct verdict);
	CLEANUP(table_release) struct table known = TABLE_OF(struct relabeling, uint32_t);
	CLEANUP(match_keys_release) struct match_keys keys;

	int err = match_keys_init(&keys, events->profile, false);
	keys.ignores_reason = true;
	for (size_t i = 0; !err && i < count; i++)
		err = judged[i] ? gather_verdicts(judged[i], &verdicts) : 0;
	/* Its keys are about to go stale, and a context that is added later is only kept twice. */
	table_release(&events->context_numbers);
	ARRAY_FOREACH(context, events->contexts) {
		const struct verdict *verdict = &running;
		if (!err && is_wait(events->profile, context->labels)) {
			uint64_t key =
				match_key(&keys, profile_stack(events->profile, context->stack), context->labels);
			verdict = table_find(&verdicts, &key) ?: &stalled;
		}
		err = err ?: relabel(events->profile, &known, *verdict, &context->labels);
	}
	return err;
}
