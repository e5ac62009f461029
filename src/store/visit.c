/* Walking over the windows of a range, and saying what a directory holds when the range is empty. */
#include <string.h>

#include "base/thread.h"
#include "store/level.h"

#define MAX_WARNINGS 5
/* Each part of a sum holds its own copy of the stacks. */
#define MAX_PARTS 8
#define MIN_WINDOWS_IN_PART 10

struct visit {
	enum kind kind;
	uint64_t since_ns, until_ns;
	store_visitor *visitor;
	void *context;
	size_t visited, damaged;
	bool kinds_seen[KIND_COUNT];
};

static int visit_window(const struct store *store, uint64_t stem, struct visit *visit, struct problem *problem)
{
	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	int err = store_read_metadata(store, stem, &metadata, problem);
	if (err)
		return err;

	/* The name gives the start only to a millisecond. */
	if (metadata->end_ns <= visit->since_ns || (visit->until_ns && metadata->start_ns >= visit->until_ns))
		return 0;

	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		visit->kinds_seen[kind] |= metadata->kinds[kind].is_on;
	if (visit->kind != KIND_UNKNOWN && !metadata->kinds[visit->kind].is_on)
		return 0;

	err = visit->visitor(store, stem, metadata, visit->context, problem);
	visit->visited += !err;
	return err;
}

static int explain_no_time(const struct store *store, struct problem *problem)
{
	store_stems all = { 0 };
	if (store_list(store, 0, 0, &all, NULL) || !all.count)
		problem_set(problem, 0, "%s holds no complete window; name the directory that ebprofd got with -o",
			    store_path(store));
	else
		problem_set(problem, 0, "%s has no window in that time; its first starts at %s and its last at %s",
			    store_path(store), stem_time(all.items[0]).text, stem_time(all.items[all.count - 1]).text);
	free(all.items);
	return -ENODATA;
}

static int explain_nothing(const struct store *store, const struct visit *visit, struct problem *problem)
{
	if (visit->damaged)
		return problem_set(problem, -ENODATA, "%s has only damaged windows in that time", store_path(store));

	char kinds[DESCRIPTION_TEXT_SIZE] = "";
	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
		size_t length = strlen(kinds);
		if (visit->kinds_seen[kind])
			snprintf(kinds + length, sizeof(kinds) - length, "%s%s", length ? ", " : "",
				 kind_info(kind)->name);
	}
	if (!kinds[0] || visit->kind == KIND_UNKNOWN)
		return explain_no_time(store, problem);
	return problem_set(problem, -ENODATA, "%s has no %s profile; choose with --kind from: %s", store_path(store),
			   kind_info(visit->kind)->name, kinds);
}

static int visit_windows(const struct store *store, const uint64_t *stems, size_t count, struct visit *visit,
			 struct problem *cause)
{
	int err = 0;
	for (size_t i = 0; !err && i < count; i++) {
		err = visit_window(store, stems[i], visit, cause);
		if (err == -EBADMSG)
			store_note_damaged(store);
		if (err == -EBADMSG && visit->damaged++ < MAX_WARNINGS)
			log_warning("%s; that window is left out", cause->text);
		if (err == -EBADMSG || err == -ENOENT) {
			err = 0;
			cause->text[0] = '\0';
		}
	}
	return err;
}

static int conclude(const struct store *store, const struct visit *visit, int err, const struct problem *cause,
		    struct problem *problem)
{
	if (visit->damaged > MAX_WARNINGS)
		log_warning("%zu damaged windows are left out in all", visit->damaged);
	if (err)
		return problem_set(problem, err, "%s", cause->text[0] ? cause->text : strerror(abs(err)));
	return visit->visited ? 0 : explain_nothing(store, visit, problem);
}

int store_visit_listed(const struct store *store, const store_stems *stems, enum kind kind, uint64_t since_ns,
		       uint64_t until_ns, store_visitor *visitor, void *context, struct problem *problem)
{
	struct visit visit = {
		.kind = kind, .since_ns = since_ns, .until_ns = until_ns, .visitor = visitor, .context = context
	};
	struct problem cause = { "" };

	int err = visit_windows(store, stems->items, stems->count, &visit, &cause);
	return conclude(store, &visit, err, &cause, problem);
}

int store_visit(const struct store *store, enum kind kind, uint64_t since_ns, uint64_t until_ns, store_visitor *visitor,
		void *context, struct problem *problem)
{
	store_stems stems = { 0 };

	int err = store_list(store, since_ns, until_ns, &stems, problem)
			  ?: store_visit_listed(store, &stems, kind, since_ns, until_ns, visitor, context, problem);
	free(stems.items);
	return err;
}

/* A run of windows that one thread sums. */
struct part {
	const struct store *store;
	const struct profile_filter *filter;
	const struct sum_limits *limits;
	const uint64_t *stems;
	size_t count;
	struct visit visit;
	struct folded_sum *folded;
	struct profile *sum;
	struct problem cause;
	int err;
	bool has_thread;
	pthread_t thread;
};

static int add_window(const struct store *store, uint64_t stem, const struct metadata *metadata, void *context,
		      struct problem *problem)
{
	struct part *part = context;
	const struct sum_limits *limits = part->limits;
	bool is_folded = store_add_folded(store, stem, metadata, part->visit.kind, part->filter, part->folded);

	int err = is_folded ? 0
			    : store_read_profile(store, stem, metadata, part->visit.kind, part->filter, &part->sum,
						 problem);
	if (err || !limits->check)
		return err;
	return limits->check(is_folded ? folded_sum_stacks(part->folded) : part->sum, limits->context, problem);
}

static void *sum_part(void *context)
{
	struct part *part = context;
	part->visit.visitor = add_window;
	part->visit.context = part;
	part->err = folded_sum_new(&part->folded)
			    ?: visit_windows(part->store, part->stems, part->count, &part->visit, &part->cause)
			    ?: folded_sum_finish(part->folded, &part->sum, part->filter, &part->cause);
	folded_sum_free(part->folded);
	return NULL;
}

static size_t count_parts(size_t windows, const struct profile_filter *filter, size_t most)
{
	if (filter->rename)
		return 1;
	return MAX(MIN(thread_usable_cpus(most), windows / MIN_WINDOWS_IN_PART), 1);
}

/* Waits for the part, and takes its result over unless an earlier one has failed. */
static int collect_part(struct part *part, int err, struct visit *whole, struct profile **into, struct problem *cause)
{
	if (part->has_thread)
		pthread_join(part->thread, NULL);
	CLEANUP(profile_free) struct profile *sum = part->sum;
	whole->visited += part->visit.visited;
	whole->damaged += part->visit.damaged;
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		whole->kinds_seen[kind] |= part->visit.kinds_seen[kind];

	if (err)
		return err;
	*cause = part->cause;
	return part->err || !sum ? part->err : profile_absorb(into, TAKE(sum), NULL, cause);
}

enum kind store_default_kind(const struct store *store, uint64_t since_ns, uint64_t until_ns)
{
	bool seen[KIND_COUNT] = { 0 };
	store_stems stems = { 0 };
	enum kind only = KIND_UNKNOWN;

	store_list(store, since_ns, until_ns, &stems, NULL);
	for (size_t i = 0; i < stems.count && !seen[KIND_CPU]; i++) {
		CLEANUP(metadata_free) struct metadata *metadata = NULL;
		store_read_metadata(store, stems.items[i], &metadata, NULL);
		for (enum kind kind = KIND_CPU; metadata && kind < KIND_COUNT; kind++)
			seen[kind] |= metadata->kinds[kind].is_on;
	}
	free(stems.items);

	/* Wakers come with the waits that they ended, and do not count as a second kind. */
	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		if (seen[kind] && kind != KIND_WAKERS)
			only = only ? KIND_CPU : kind;
	return only ?: seen[KIND_WAKERS] ? KIND_WAKERS : KIND_CPU;
}

static int ignore_window(UNUSED const struct store *store, UNUSED uint64_t stem, UNUSED const struct metadata *metadata,
			 UNUSED void *context, UNUSED struct problem *problem)
{
	return 0;
}

static bool was_recording(const struct store *store, uint64_t time_ns)
{
	return !store_visit(store, KIND_UNKNOWN, time_ns, time_ns + 1, ignore_window, NULL, NULL);
}

void store_mark_excerpt(const struct store *store, const struct profile_filter *filter, struct profile *sum)
{
	struct description *description = sum ? profile_edit_description(sum) : NULL;

	/* The windows of a service are compared by the second in any case. */
	if (description && (filter->since_ns || filter->until_ns) && strcmp(description->target_type, "command") == 0)
		description->is_excerpt |= was_recording(store, description->start_ns - PERIOD_SLACK_NS) ||
					   was_recording(store, description->end_ns + PERIOD_SLACK_NS);
}

int store_sum(const struct store *store, enum kind kind, const struct profile_filter *filter, struct profile **into,
	      struct problem *problem)
{
	return store_sum_within(store, kind, filter, &(struct sum_limits){ .threads = MAX_PARTS }, into, problem);
}

int store_sum_within(const struct store *store, enum kind kind, const struct profile_filter *filter,
		     const struct sum_limits *limits, struct profile **into, struct problem *problem)
{
	const struct profile_filter *wanted = filter ?: &(struct profile_filter){ 0 };
	struct visit whole = { .kind = kind, .since_ns = wanted->since_ns, .until_ns = wanted->until_ns };
	struct part parts[MAX_PARTS];
	struct problem cause = { "" };
	store_stems stems = { 0 };

	int err = store_read_level(store, kind, wanted, into, problem);
	if (err)
		return MIN(err, 0);

	err = store_list(store, whole.since_ns, whole.until_ns, &stems, &cause);
	size_t count = err || !stems.count ? 0 : count_parts(stems.count, wanted, MIN(limits->threads, MAX_PARTS));
	for (size_t i = 0; i < count; i++) {
		size_t first = stems.count * i / count, end = stems.count * (i + 1) / count;
		parts[i] = (struct part){ .store = store,
					  .filter = wanted,
					  .limits = limits,
					  .stems = stems.items + first,
					  .count = end - first,
					  .visit = whole };
		parts[i].has_thread = i + 1 < count && !thread_start(&parts[i].thread, "sum", sum_part, &parts[i]);
		if (!parts[i].has_thread)
			sum_part(&parts[i]);
	}
	for (size_t i = 0; i < count; i++)
		err = collect_part(&parts[i], err, &whole, into, &cause);
	free(stems.items);
	if (!err)
		store_mark_excerpt(store, wanted, *into);
	return conclude(store, &whole, err, &cause, problem);
}
