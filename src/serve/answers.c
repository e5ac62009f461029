#include "serve/answers.h"

#include <string.h>

#include "render/text/no_match.h"

int answer_json(struct request *request, json_t *value)
{
	int failed = json_dumpf(value, request->body, JSON_COMPACT);
	json_decref(value);
	return failed ? -ENOMEM : 0;
}

void answer_note_kinds(const struct metadata *metadata, bool kinds[KIND_COUNT])
{
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++)
		kinds[kind] |= metadata->kinds[kind].is_on;
}

json_t *answer_kinds(const bool kinds[KIND_COUNT])
{
	json_t *list = json_array();

	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++) {
		const struct kind_info *info = kind_info(kind);
		if (kinds[kind] &&
		    json_array_append_new(list, json_pack("{ss ss}", "name", info->name, "title", info->title)))
			json_decref(TAKE(list));
	}
	return list;
}

void answer_note_filters(const struct query *query, struct flame_options *options)
{
	for (size_t i = 0; i < query->filter.where_count; i++)
		flame_note_filter(options,
				  query->is_against && i + 1 == query->filter.where_count ? "the rest →" : "where",
				  query->where_texts[i]);
	if (query->filter.hide_idle)
		flame_note_filter(options, "without", "idle time");
}

int answer_nothing(struct request *request, const struct query *query)
{
	const struct profile_filter *filter = &query->filter;
	const char *damaged = store_count_damaged(request->store) ? "; some of its windows are damaged" : "";
	struct problem why = no_match_explain(filter);
	const char *values = "";

	/* Its first clause speaks of options, which a request does not have. */
	for (size_t i = 0; filter->census && i < MIN(filter->where_count, (size_t)CENSUS_MAX_CONDITIONS); i++)
		if (filter->census->entries[i].was_seen && !filter->census->entries[i].was_met)
			values = strstr(why.text, "; ") ?: "";
	return problem_set(&request->problem, -ENODATA, "no samples in that range%s%s%s%s",
			   filter->where_count ? " have those labels" : "",
			   filter->hide_idle ? ", other than idle ones" : "", values, damaged);
}

const char *answer_left_out(const struct request *request, struct description_line *room)
{
	size_t count = store_count_damaged(request->store);

	snprintf(room->text, sizeof(room->text), "%zu damaged window%s; the server's log names %s", count,
		 count == 1 ? "" : "s", count == 1 ? "it" : "them");
	return count ? room->text : NULL;
}
