/* Walking over the windows of a range, and saying what a directory holds when the range is empty. */
#include <string.h>

#include "store/store.h"

#define MAX_WARNINGS 5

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
	CLEANUP(json_decref) json_t *metadata = NULL;
	int err = store_read_metadata(store, stem, &metadata, problem);
	if (err)
		return err;

	/* The name gives the start only to a millisecond. */
	if (metadata_count(metadata, "end_ns") <= visit->since_ns ||
	    (visit->until_ns && metadata_count(metadata, "start_ns") >= visit->until_ns))
		return 0;

	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		visit->kinds_seen[kind] |= metadata_kind(metadata, kind) != NULL;
	if (visit->kind != KIND_UNKNOWN && !metadata_kind(metadata, visit->kind))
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

int store_visit(const struct store *store, enum kind kind, uint64_t since_ns, uint64_t until_ns, store_visitor *visitor,
		void *context, struct problem *problem)
{
	struct visit visit = {
		.kind = kind, .since_ns = since_ns, .until_ns = until_ns, .visitor = visitor, .context = context
	};
	store_stems stems = { 0 };
	struct problem cause = { "" };
	int err = store_list(store, since_ns, until_ns, &stems, &cause);
	for (size_t i = 0; !err && i < stems.count; i++) {
		err = visit_window(store, stems.items[i], &visit, &cause);
		if (err == -EBADMSG && visit.damaged++ < MAX_WARNINGS)
			log_warning("%s; that window is left out", cause.text);
		if (err == -EBADMSG || err == -ENOENT) {
			err = 0;
			cause.text[0] = '\0';
		}
	}
	free(stems.items);

	if (visit.damaged > MAX_WARNINGS)
		log_warning("%zu damaged windows are left out in all", visit.damaged);
	if (err)
		return problem_set(problem, err, "%s", cause.text[0] ? cause.text : strerror(abs(err)));
	return visit.visited ? 0 : explain_nothing(store, &visit, problem);
}

struct sum {
	enum kind kind;
	const struct profile_filter *filter;
	struct profile **into;
	struct folded_sum *folded;
};

static int add_window(const struct store *store, uint64_t stem, const json_t *metadata, void *context,
		      struct problem *problem)
{
	const struct sum *sum = context;
	if (store_add_folded(store, stem, metadata, sum->kind, sum->filter, sum->folded))
		return 0;
	return store_read_profile(store, stem, metadata, sum->kind, sum->filter, sum->into, problem);
}

int store_sum(const struct store *store, enum kind kind, const struct profile_filter *filter, struct profile **into,
	      struct problem *problem)
{
	CLEANUP(folded_sum_free) struct folded_sum *folded = NULL;
	if (folded_sum_new(&folded))
		return problem_set(problem, -ENOMEM, "out of memory");

	int err = store_visit(store, kind, filter ? filter->since_ns : 0, filter ? filter->until_ns : 0, add_window,
			      &(struct sum){ kind, filter, into, folded }, problem);
	return err || !filter ? err : folded_sum_finish(folded, into, filter, problem);
}
