#include "profile/grouping.h"

#include <errno.h>
#include <string.h>

#include "profile/labels.h"

#define SEPARATORS ", "

int grouping_parse(const char *list, struct grouping *ret)
{
	ret->count = 0;
	for (list += strspn(list, SEPARATORS); *list; list += strspn(list, SEPARATORS)) {
		int length = (int)strcspn(list, SEPARATORS);
		if (ret->count == GROUPING_MAX_KEYS)
			return -E2BIG;
		snprintf(ret->levels[ret->count].key, sizeof(ret->levels->key), "%.*s", length, list);
		snprintf(ret->levels[ret->count].absent, sizeof(ret->levels->absent), "[no %.*s]", length, list);
		ret->count++;
		list += length;
	}
	return 0;
}

void grouping_mark_applied(struct description *description)
{
	struct grouping grouping;

	if (description->group_by[0] && !grouping_parse(description->group_by, &grouping))
		description->label_frames = grouping.count;
	description->group_by[0] = '\0';
}

const char *grouping_label(const struct profile *profile, uint32_t labels, const char *key)
{
	const char *value = profile_label(profile, labels, key);

	if (value || strcmp(key, label_names[LABEL_HOST]) != 0)
		return value;
	return description_host(profile_description(profile));
}

bool grouping_is_lost(const struct profile *profile, uint32_t stack)
{
	struct stack found = profile_stack(profile, stack);

	return found.depth == 1 && strcmp(profile_frame(profile, found.frames[0]).name, "[lost]") == 0;
}

static bool shows_host(const struct grouping *grouping, const struct profile *profile, uint32_t labels)
{
	for (size_t i = 0; i < grouping->count; i++)
		if (strcmp(grouping->levels[i].key, label_names[LABEL_HOST]) == 0)
			return grouping_label(profile, labels, label_names[LABEL_HOST]);
	return false;
}

size_t grouping_frames(const struct grouping *grouping, const struct profile *profile, uint32_t labels, bool is_lost,
		       struct frame ret[GROUPING_MAX_KEYS])
{
	if (is_lost ? !shows_host(grouping, profile, labels) : labels == PROFILE_NO_LABELS)
		return 0;
	for (size_t i = 0; i < grouping->count; i++) {
		const char *value = grouping_label(profile, labels, grouping->levels[i].key);
		ret[i] = value ? (struct frame){ .name = value }
			       : (struct frame){ .name = grouping->levels[i].absent, .type = FRAME_MARKER };
	}
	return grouping->count;
}
