/* The root frames that a list such as "process,thread" makes of a sample's labels. */
#pragma once

#include "profile/profile.h"

#define GROUPING_MAX_KEYS 16

struct grouping {
	size_t count;
	struct {
		char key[DESCRIPTION_TEXT_SIZE];
		char absent[DESCRIPTION_TEXT_SIZE + sizeof("[no ]")];
	} levels[GROUPING_MAX_KEYS];
};

/* -E2BIG past GROUPING_MAX_KEYS. */
int grouping_parse(const char *list, struct grouping *ret);

/* For a profile whose stacks begin with the frames of description->group_by, so that they are not added again. */
void grouping_mark_applied(struct description *description);

/* As profile_label(), but `host` falls back on the description. */
const char *grouping_label(const struct profile *profile, uint32_t labels, const char *key);

/* Whether the stack is the one that holds lost weight. Of its labels, only the host is known. */
bool grouping_is_lost(const struct profile *profile, uint32_t stack);

/* Returns how many frames there are: none for a sample without labels, and none for lost weight unless one of them
 * would be its host. A missing label reads "[no container]". */
size_t grouping_frames(const struct grouping *grouping, const struct profile *profile, uint32_t labels, bool is_lost,
		       struct frame ret[GROUPING_MAX_KEYS]);
