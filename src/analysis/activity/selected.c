#include "analysis/activity/selected.h"

#include <string.h>

#include "analysis/activity/clues.h"
#include "profile/grouping.h"

bool activity_gives_label(const char *key)
{
	enum label_id label = label_find(key);
	return label == LABEL_ACTIVITY || label == LABEL_EVIDENCE || label == LABEL_REASON;
}

bool activity_is_selected(const struct profile_filter *filter)
{
	struct grouping grouping = { 0 };

	if (!filter)
		return false;
	for (size_t i = 0; i < filter->where_count; i++)
		if (activity_gives_label(filter->where[i].key))
			return true;
	grouping_parse(filter->group_by ?: "", &grouping);
	for (size_t i = 0; i < grouping.count; i++)
		if (activity_gives_label(grouping.levels[i].key))
			return true;
	return filter->wants_activity || filter->hide_idle || filter->idle_in || filter->busy_in;
}

bool activity_needs_cpu(enum kind kind)
{
	return kind == KIND_OFFCPU || kind == KIND_WAKERS;
}

static void guess_kind(struct profile *profile)
{
	struct description *description = profile_edit_description(profile);
	bool has_waits = false, has_others = false;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct stack stack = profile_stack(profile, profile_samples(profile)[i].stack);
		bool is_wait = stack_state(profile, stack);
		has_waits |= is_wait;
		has_others |= !is_wait && stack.depth > 1;
	}
	if (has_waits) {
		description->kind = has_others ? KIND_WALL : KIND_OFFCPU;
		description->unit = description->unit ?: UNIT_MICROSECONDS;
	}
}

int activity_select(struct profile *profile, struct profile *cpu, const struct profile_filter *filter)
{
	struct profile *profiles[KIND_COUNT] = { [KIND_CPU] = cpu };
	const struct description *description = profile_description(profile);

	if (!description->kind)
		guess_kind(profile);
	if (!activity_applies(description->kind))
		return 0;
	profiles[description->kind] = profile;

	int err = activity_is_missing(profile) ? activity_label(profiles, NULL, NULL) : 0;
	if (!err && (filter->idle_in || filter->busy_in))
		err = activity_overrule(profile, filter->idle_in, filter->busy_in);
	return err;
}
