#include "store/thinning/group.h"

#include "profile/rescale.h"
#include "store/event_reader.h"

/* Past these, what has been read so far is thinned before the next window is added. */
#define MAX_SUM_BYTES (4 * MIB)
#define MAX_EVENT_BYTES (512 * KIB)
#define INTERIM_STACKS 4000
#define INTERIM_FUNCTIONS 64
#define INTERIM_LABEL_DIVISOR 4
#define THINNED_NOTE                                                                                                   \
	"Thinned to fit --max-size: totals are exact, but samples have no seconds or thread IDs, light stacks have "   \
	"[thinned] in place of their light frames, light label values are [other], and only the longest stalls are kept."

void group_release_cleanup(struct group *group)
{
	free(group->stems.items);
	metadata_free(group->metadata);
}

int group_extend(struct group *group, uint64_t stem)
{
	CLEANUP(metadata_free) struct metadata *next = NULL;
	CLEANUP(metadata_free) struct metadata *sum = NULL;

	int err = store_read_metadata(group->store, stem, &next, NULL);
	if (err)
		return err;
	next->thinned.first_window_ns = next->thinned.first_window_ns ?: stem;
	next->thinned.last_window_ns = next->thinned.last_window_ns ?: stem;
	if (group->metadata && !metadata_follows(group->metadata, next))
		return -EXDEV;

	err = (group->metadata ? metadata_merge(group->metadata, next, &sum) : 0) ?: ARRAY_PUSH(group->stems, stem);
	if (err)
		return err;
	metadata_free(group->metadata);
	group->metadata = sum ? TAKE(sum) : TAKE(next);
	return 0;
}

/* Activity is judged now, since that needs the seconds and the threads. KIND_UNKNOWN is the running profile. */
static int read_profile(const struct store *store, uint64_t stem, enum kind kind, struct profile **ret)
{
	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	struct profile_filter filter = { .wants_activity = kind != KIND_CPU };

	int err = store_read_metadata(store, stem, &metadata, NULL);
	if (err)
		return err;
	if (!kind)
		return store_read_running(store, stem, metadata, &filter, ret, NULL);

	err = store_read_profile(store, stem, metadata, kind, &filter, ret, NULL)
		      ?: profile_restore_unit(*ret, kind_info(kind)->unit);
	return err ?: profile_total(*ret) == metadata->kinds[kind].total ? 0 : -EBADMSG;
}

static int sum_kind(const struct group *group, enum kind kind, const struct fold_limits *limits, struct profile **ret,
		    uint64_t *ret_culprit)
{
	CLEANUP(coarse_sum_release) struct coarse_sum sum = { 0 };
	struct fold_limits interim = { INTERIM_STACKS, INTERIM_FUNCTIONS, limits->label_share / INTERIM_LABEL_DIVISOR };
	size_t max_bytes = MAX_SUM_BYTES;
	int err = 0;

	/* Of a level, only the last counts. */
	for (size_t i = group->metadata->kinds[kind].live ? group->stems.count - 1 : 0; i < group->stems.count && !err;
	     i++) {
		CLEANUP(profile_free) struct profile *profile = NULL;
		err = read_profile(group->store, group->stems.items[i], kind, &profile);
		if (err) {
			*ret_culprit = group->stems.items[i];
			return err;
		}
		err = coarse_sum_add(&sum, profile);
		if (!err && profile_bytes(sum.profile) > max_bytes) {
			err = coarse_sum_fold(&sum, &interim);
			max_bytes = profile_bytes(sum.profile) + MAX_SUM_BYTES;
		}
	}
	err = err ?: coarse_sum_fold(&sum, limits);
	if (!err)
		*ret = TAKE(sum.profile);
	return err;
}

static int thin_kind(const struct group *group, enum kind kind, const struct fold_limits *limits, struct window *window,
		     uint64_t *ret_culprit)
{
	int err = sum_kind(group, kind, limits, &window->profiles[kind], ret_culprit);
	if (err)
		return err;

	*profile_edit_description(window->profiles[kind]) = metadata_describe(window->metadata, kind);
	window->metadata->kinds[kind].thinned_share = fold_share(window->profiles[kind]);
	return 0;
}

/* A profile of a part of the time would pass for one of all of it, so there is none unless each window has one. */
static int thin_running(const struct group *group, const struct fold_limits *limits, struct window *window)
{
	int err = sum_kind(group, KIND_UNKNOWN, limits, &window->running, &(uint64_t){ 0 });
	if (err)
		return err == -ENOMEM ? err : 0;

	struct description *description = profile_edit_description(window->running);
	description->start_ns = window->metadata->start_ns;
	description->end_ns = window->metadata->end_ns;
	description->duration_ns = metadata_length_ns(window->metadata);
	description->is_thinned = true;
	return 0;
}

/* The time of a window whose events are missing or damaged stays uncovered, which readers of events report. */
static int thin_events(const struct group *group, size_t stalls, struct event_file *into)
{
	int err = 0;

	for (size_t i = 0; i < group->stems.count && !err; i++) {
		CLEANUP(event_file_release) struct event_file file = { 0 };
		err = store_read_event_file(group->store, group->stems.items[i], &file, NULL)
			      ?: event_file_thin(&file, stalls);
		if (err) {
			err = err == -ENOMEM ? err : 0;
			continue;
		}
		err = event_file_append(into, &file)
			      ?: into->size > MAX_EVENT_BYTES ? event_file_thin(into, stalls)
							      : 0;
	}
	return err ?: into->size ? event_file_thin(into, stalls) : 0;
}

int group_thin(const struct group *group, const struct thinning_level *level, unsigned number, struct window *ret,
	       uint64_t *ret_culprit)
{
	CLEANUP(window_release) struct window window = { 0 };

	int err = metadata_copy(group->metadata, &window.metadata) ?: notes_add(&window.metadata->notes, THINNED_NOTE);
	if (err)
		return err;
	window.metadata->thinned.level = number;

	for (enum kind kind = KIND_CPU; kind < KIND_COUNT && !err; kind++)
		if (window.metadata->kinds[kind].is_on)
			err = thin_kind(group, kind, &level->limits, &window, ret_culprit);
	err = err ?: thin_running(group, &level->limits, &window) ?: thin_events(group, level->stalls, &window.events);
	if (!err)
		*ret = TAKE_OR(window, (struct window){ 0 });
	return err;
}
