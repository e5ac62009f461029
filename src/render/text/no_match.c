#include "render/text/no_match.h"

#include <string.h>

#include "cli/suggest.h"
#include "profile/grouping.h"
#include "profile/labels.h"

#define LISTED_VALUES 12
#define LISTED_VALUE_BYTES 60
#define LIST_BYTES 300

static int check_label(const struct profile *profile, const char *key, struct problem *problem)
{
	struct suggestion suggestion = { .typed = key };
	struct label labels[PROFILE_MAX_LABELS];

	for (size_t i = 0; (!profile || profile_description(profile)->target_type[0]) && i < LABEL_COUNT; i++) {
		if (strcmp(label_names[i], key) == 0)
			return 0;
		suggestion_offer(&suggestion, label_names[i]);
	}
	for (size_t set = 0; profile && set < profile_label_set_count(profile); set++) {
		if (profile_label(profile, set, key))
			return 0;
		for (size_t i = profile_labels(profile, set, labels); i--;)
			suggestion_offer(&suggestion, labels[i].key);
	}
	if (suggestion.best)
		return problem_set(problem, -EINVAL, "has no label \"%s\"; did you mean %s?", key, suggestion.best);
	return problem_set(problem, -EINVAL, "has no label \"%s\"; ebprofd records %s", key, label_list().text);
}

int no_match_check_labels(const struct profile_filter *filter, const struct profile *profile, struct problem *problem)
{
	struct grouping grouping;
	int err = grouping_parse(filter->group_by ? filter->group_by : "", &grouping);

	for (size_t i = 0; i < grouping.count && !err; i++)
		err = check_label(profile, grouping.levels[i].key, problem);
	for (size_t i = 0; i < filter->where_count && !err; i++)
		err = check_label(profile, filter->where[i].key, problem);
	return err;
}

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void explain_condition(const struct condition *condition, const struct intern *seen, struct problem *problem)
{
	struct suggestion suggestion = { .typed = condition->value };
	const char *values[CENSUS_MAX_VALUES];
	char list[LIST_BYTES + 2 * LISTED_VALUE_BYTES] = "";
	size_t count = intern_count(seen), listed = 0;

	for (size_t i = 0; i < count; i++) {
		values[i] = intern_get(seen, i);
		if (!condition->is_pattern && !condition->is_negated)
			suggestion_offer(&suggestion, values[i]);
	}
	qsort(values, count, sizeof(*values), compare_texts);
	for (; listed < MIN(count, LISTED_VALUES) && strlen(list) < LIST_BYTES; listed++)
		snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s%.*s", listed ? ", " : "",
			 LISTED_VALUE_BYTES, values[listed]);

	problem_set(problem, 0, "no samples match --where %s%s%s; %s%s%s%s %s%s%s", condition->key,
		    condition_operator(condition), condition->value, suggestion.best ? "did you mean " : "",
		    suggestion.best ?: "", suggestion.best ? "? " : "", condition->key,
		    count ? "has the values " : "is not set in any", list,
		    listed < count ? " and more; --group-by shows all" : "");
}

struct problem no_match_explain(const struct profile_filter *filter)
{
	struct problem problem;
	size_t count = filter->census ? MIN(filter->where_count, CENSUS_MAX_CONDITIONS) : 0;

	for (size_t i = 0; i < count; i++) {
		const struct census_entry *entry = &filter->census->entries[i];
		if (entry->was_seen && !entry->was_met) {
			explain_condition(&filter->where[i], &entry->values, &problem);
			return problem;
		}
	}
	if (filter->hide_idle)
		problem_set(&problem, 0, "no samples are left; all that match are idle, so leave out --hide-idle");
	else if (filter->since_ns || filter->until_ns || profile_filter_narrows(filter))
		problem_set(&problem, 0, "no samples match; widen --since, --until, --where, --focus or --ignore");
	else
		problem_set(&problem, 0, "no samples; it is empty, or nothing ran while it was recorded");
	return problem;
}
