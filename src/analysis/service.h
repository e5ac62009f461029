/* Which service a sample belongs to: its pod, container or unit, or else its process's name. */
#pragma once

#include "profile/profile.h"

#define SERVICE_MAX_LABELS 2

struct service {
	/* "" if the sample has none of those labels. */
	char name[2 * DESCRIPTION_TEXT_SIZE];
	/* The labels that choose it. They are the profile's. */
	struct label labels[SERVICE_MAX_LABELS];
	size_t label_count;
};

struct service service_of(const struct profile *profile, uint32_t labels);
