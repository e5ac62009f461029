#include "store/level.h"

#include "profile/levels.h"

struct survey {
	/* The windows with a level, and those of them that end within the range. */
	store_stems stems;
	store_stems ended;
	bool has_sums;
	/* Why the last window that could not be read was left out. */
	struct problem damage;
};

static void survey_release_cleanup(struct survey *survey)
{
	free(survey->stems.items);
	free(survey->ended.items);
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
		if (!err && metadata->end_ns <= until_ns + PERIOD_SLACK_NS)
			err = ARRAY_PUSH(survey->ended, all.items[i]);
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

/* Adds the first window of a directory that can be read, from one end of a list or the other. */
static int add_outermost(const struct store *store, const store_stems *stems, size_t directory, bool from_end,
			 enum kind kind, const struct profile_filter *filter, struct levels *levels, uint64_t *stem,
			 struct problem *problem)
{
	int added = 0;

	for (size_t i = 0; i < stems->count && !added; i++) {
		uint64_t next = stems->items[from_end ? stems->count - 1 - i : i];
		if (next == *stem)
			break;
		if (store_directory_of(next) == directory &&
		    (added = add_window(store, next, kind, filter, levels, problem)))
			*stem = next;
	}
	return added;
}

static int add_directory(const struct store *store, const struct survey *survey, size_t directory, enum kind kind,
			 const struct profile_filter *filter, struct levels *all, struct problem *problem)
{
	CLEANUP(levels_release) struct levels own = { 0 };
	uint64_t stem = 0;

	int added =
		add_outermost(store, &survey->ended, directory, true, kind, filter, &own, &stem, problem)
			?: add_outermost(store, &survey->stems, directory, false, kind, filter, &own, &stem, problem);
	if (added <= 0)
		return added;
	added = add_outermost(store, &survey->stems, directory, false, kind, filter, &own, &stem, problem);
	/* The first window may be of an earlier target. It then stands second in the list, and is left there. */
	return MIN(added, 0) ?: levels_add(all, TAKE(own.profiles.items[0]));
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

	for (size_t i = 0; i < store_directory_count(store) && !err; i++)
		err = add_directory(store, &survey, i, kind, filter, &levels, problem);
	if (!err && !levels.profiles.count)
		return problem_set(problem, -ENODATA, "%s has only damaged windows in that time", store_path(store));
	return err ?: levels_finish(&levels, into, problem) ?: 1;
}
