#include "profile/quality.h"

#include <string.h>

enum frame_fact {
	FACT_NOT_KNOWN_YET,
	FACT_NAMED,
	FACT_UNNAMED,
	FACT_GAP,
	FACT_LOST,
	FACT_OTHER_MARKER,
	FACT_COUNT,
};

void quality_release(struct quality *quality)
{
	free(quality->frame_facts);
}

static enum frame_fact fact_of(struct frame frame)
{
	if (frame.type != FRAME_MARKER)
		return frame_is_unnamed(frame.name) ? FACT_UNNAMED : FACT_NAMED;
	if (frame_marks_gap(frame.name))
		return FACT_GAP;
	return strcmp(frame.name, "[lost]") == 0 ? FACT_LOST : FACT_OTHER_MARKER;
}

int quality_add(struct quality *quality, const struct profile *profile, uint32_t stack_id, uint64_t weight)
{
	struct stack stack = profile_stack(profile, stack_id);
	size_t counts[FACT_COUNT] = { 0 };

	if (!quality->frame_facts)
		quality->frame_facts = calloc(profile_frame_count(profile) + 1, sizeof(*quality->frame_facts));
	if (!quality->frame_facts)
		return -ENOMEM;
	for (size_t i = 0; i < stack.depth; i++) {
		uint8_t *fact = &quality->frame_facts[stack.frames[i]];
		if (!*fact)
			*fact = fact_of(profile_frame(profile, stack.frames[i]));
		/* Lost weight usually has no frames that were made from labels. */
		counts[*fact] += i >= profile_description(profile)->label_frames || *fact == FACT_LOST;
	}

	size_t code_frames = counts[FACT_NAMED] + counts[FACT_UNNAMED];
	quality->weight += weight;
	if (counts[FACT_LOST])
		return 0;
	quality->whole_weight += counts[FACT_GAP] ? 0 : (double)weight;
	quality->named_weight += (double)weight * (code_frames ? (double)counts[FACT_NAMED] / (double)code_frames : 1);
	return 0;
}

void quality_describe(const struct quality *quality, const struct profile *profile, struct description *description)
{
	if (!quality->weight || quality->weight == profile_total(profile))
		return;
	description->whole_share = MIN(quality->whole_weight / (double)quality->weight, 1);
	description->named_share = MIN(quality->named_weight / (double)quality->weight, 1);
}
