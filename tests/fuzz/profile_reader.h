/* What must hold for any profile that a reader accepts. */
#pragma once

#include <errno.h>

#include "format/format.h"
#include "profile/merge.h"

static inline uint64_t total_after_writing(const struct profile *profile, const char *suffix)
{
	CLEANUP(free) char *bytes = NULL;
	size_t size = 0;
	struct format_result result = { 0 };

	FILE *out = open_memstream(&bytes, &size);
	int err = format_write(format_find(suffix), profile, out);
	fclose(out);
	if (err == -EOVERFLOW)
		return profile_total(profile);

	CLEANUP(fclose) FILE *in = fmemopen(bytes, size, "r");
	if (err || format_read(in, NULL, &result, NULL))
		abort();
	uint64_t total = profile_total(result.profile);
	profile_free(result.profile);
	return total;
}

static inline void exercise_profile(const struct profile *profile)
{
	const struct description *description = profile_description(profile);
	CLEANUP(profile_free) struct profile *flat = NULL;
	CLEANUP(profile_free) struct profile *halves = NULL;
	CLEANUP(fclose) FILE *nowhere = fopen("/dev/null", "w");
	uint64_t middle_ns = description->start_ns / 2 + description->end_ns / 2;

	description_summary(description);
	description_format_weight(description, (double)profile_total(profile));
	if (!profile_flatten(profile, &flat) && profile_total(flat) != profile_total(profile))
		abort();
	if (!profile_new(NULL, &halves)) {
		profile_merge(halves, profile, &(struct profile_filter){ .until_ns = middle_ns }, NULL);
		profile_merge(halves, profile, &(struct profile_filter){ .since_ns = middle_ns }, NULL);
	}
	format_write(format_find(".folded"), profile, nowhere);
	format_write(format_find(".speedscope.json"), profile, nowhere);
	if (!description->decimals && total_after_writing(profile, ".pb") != profile_total(profile))
		abort();
}
