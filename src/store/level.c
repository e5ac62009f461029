#include "store/level.h"

#include "profile/levels.h"

struct survey {
	/* The windows with a level. The first `ended` of them end within the range. */
	store_stems stems;
	size_t ended;
	bool has_sums;
	/* Why the last window that could not be read was left out. */
	struct problem damage;
};

static void survey_release_cleanup(struct survey *survey)
{
	free(survey->stems.items);
}

static int survey_windows(const struct store *store, enum kind kind, const struct profile_filter *filter,
			  struct survey *survey, struct problem *problem)
{
	uint64_t until_ns = filter->until_ns ?: UINT64_MAX - PERIOD_SLACK_NS;
	store_stems all = { 0 };

	int err = store_list(store, filter->since_ns, filter->until_ns, &all, problem);
	for (size_t i = 0; i < all.count && !err; i++) {
		CLEANUP(metadata_free) struct metadata *metadata = NULL;
		if (store_read_metadata(store, all.items[i], &metadata, &survey->damage) ||
		    !metadata->kinds[kind].is_on || metadata->end_ns <= filter->since_ns + PERIOD_SLACK_NS ||
		    metadata->start_ns >= until_ns)
			continue;
		survey->has_sums |= !metadata->kinds[kind].live;
		if (!metadata->kinds[kind].live)
			continue;
		err = ARRAY_PUSH(survey->stems, all.items[i]);
		if (metadata->end_ns <= until_ns + PERIOD_SLACK_NS)
			survey->ended = survey->stems.count;
	}
	free(all.items);
	return err;
}

/* Returns 1 if the window was added, and 0 if it is damaged or has been deleted. */
static int add_window(const struct store *store, uint64_t stem, enum kind kind, const struct profile_filter *filter,
		      struct levels *levels, struct problem *problem)
{
	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	CLEANUP(profile_free) struct profile *profile = NULL;
	struct profile_filter whole_window = *filter;
	struct problem cause = { "" };

	whole_window.since_ns = whole_window.until_ns = 0;
	int err = store_read_metadata(store, stem, &metadata, &cause)
			  ?: store_read_profile(store, stem, metadata, kind, &whole_window, &profile, &cause);
	if (err == -EBADMSG)
		log_warning("%s; that window is left out", cause.text);
	if (err)
		return err == -EBADMSG || err == -ENOENT ? 0 : problem_set(problem, err, "%s", cause.text);

	struct description *description = profile_edit_description(profile);
	description->is_widened = filter->until_ns && description->end_ns > filter->until_ns + PERIOD_SLACK_NS;
	return levels_add(levels, TAKE(profile)) ?: 1;
}

int store_read_level(const struct store *store, enum kind kind, const struct profile_filter *filter,
		     struct profile **into, struct problem *problem)
{
	CLEANUP(survey_release) struct survey survey = { 0 };
	CLEANUP(levels_release) struct levels levels = { 0 };

	int err = kind == KIND_ALLOC ? survey_windows(store, kind, filter, &survey, problem) : 0;
	if (err || !survey.stems.count)
		return err;
	if (survey.has_sums)
		return problem_set(
			problem, -EINVAL,
			"%s has windows of both --alloc and --alloc=live, which cannot be mixed; choose with --since and --until",
			store_path(store));
	if (survey.damage.text[0])
		log_warning("%s; that window is left out", survey.damage.text);

	size_t last = MAX(survey.ended, 1);
	int added = 0;
	while (last && !added)
		added = add_window(store, survey.stems.items[--last], kind, filter, &levels, problem);
	if (added <= 0)
		return added
			       ?: problem_set(problem, -ENODATA, "%s has only damaged windows in that time",
					      store_path(store));

	added = 0;
	for (size_t first = 0; first < last && !added; first++)
		added = add_window(store, survey.stems.items[first], kind, filter, &levels, problem);
	/* The first window may be of an earlier target, and then says nothing of this one. */
	while (levels.profiles.count > 1)
		profile_free(levels.profiles.items[--levels.profiles.count]);
	return added < 0 ? added : levels_finish(&levels, into, problem) ?: 1;
}
