#include "store/metadata.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

/* A window may be merged without end, so its lists must not grow without end. */
#define MAX_KEYS 64
#define MAX_LIST_ITEMS 32
#define OVERFLOW_KEY "other"

uint64_t metadata_count(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(json_object_get(object, key));
	return value > 0 ? value : 0;
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static double number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static int set_count(json_t *object, const char *key, uint64_t count)
{
	return json_object_set_new(object, key, json_integer((json_int_t)MIN(count, INT64_MAX))) ? -ENOMEM : 0;
}

static int set_share(json_t *object, const char *key, double share)
{
	return json_object_set_new(object, key, json_real(share)) ? -ENOMEM : 0;
}

json_t *metadata_kind(const json_t *metadata, enum kind kind)
{
	json_t *figures = json_object_get(json_object_get(metadata, "kinds"), kind_info(kind)->name);
	return json_is_object(figures) ? figures : NULL;
}

static void join_group_by(const json_t *labels, char ret[DESCRIPTION_TEXT_SIZE])
{
	char joined[DESCRIPTION_TEXT_SIZE] = "";
	for (size_t i = 0; i < json_array_size(labels); i++) {
		const char *label = json_string_value(json_array_get(labels, i));
		size_t length = strlen(joined);
		if (label)
			snprintf(joined + length, sizeof(joined) - length, "%s%s", length ? "," : "", label);
	}
	description_set_text(ret, joined);
}

struct description metadata_describe(const json_t *metadata, enum kind kind)
{
	const json_t *figures = metadata_kind(metadata, kind), *target = json_object_get(metadata, "target");
	struct description description = {
		.kind = kind,
		.unit = kind_info(kind)->unit,
		.start_ns = metadata_count(metadata, "start_ns"),
		.end_ns = metadata_count(metadata, "end_ns"),
		.has_quality = json_is_number(json_object_get(figures, "whole_share")),
		.whole_share = number_at(figures, "whole_share"),
		.named_share = number_at(figures, "named_share"),
		.lines = json_is_true(json_object_get(metadata, "lines")),
	};
	if (description.end_ns > description.start_ns)
		description.duration_ns = description.end_ns - description.start_ns;

	if (kind == KIND_CPU || kind == KIND_WALL || kind == KIND_EVENT) {
		description.rate_hz = metadata_count(metadata, "rate_hz");
		description.period_ns = metadata_count(figures, "period_ns");
		description.period_events = metadata_count(figures, "period_events");
		description_set_text(description.event, text_at(figures, "event") ?: text_at(metadata, "event"));
	}
	description_set_text(description.host, text_at(metadata, "host"));
	description_set_text(description.target_type, text_at(target, "type"));
	description_set_text(description.target, text_at(target, "value"));
	join_group_by(json_object_get(metadata, "group_by"), description.group_by);
	return description;
}

static int add_counts(json_t *sum, json_t *counts)
{
	const char *key;
	json_t *value;
	json_object_foreach(counts, key, value) {
		const char *place = json_object_get(sum, key) || json_object_size(sum) < MAX_KEYS ? key : OVERFLOW_KEY;
		if (json_is_integer(value) &&
		    set_count(sum, place, metadata_count(sum, place) + metadata_count(counts, key)))
			return -ENOMEM;
	}
	return 0;
}

/* Sizes and settings; every other whole number counts something. */
static bool is_level(const char *key)
{
	return text_ends_with(key, "_bytes") || text_starts_with(key, "step_") || text_starts_with(key, "period") ||
	       text_starts_with(key, "rate_");
}

static int merge_figure(json_t *sum, const char *key, json_t *value, double later_share)
{
	json_t *known = json_object_get(sum, key);
	if (!known)
		return json_object_set_new(sum, key, json_deep_copy(value)) ? -ENOMEM : 0;
	if (json_is_object(known))
		return add_counts(known, value);
	if (text_ends_with(key, "_share") || json_is_real(known))
		return set_share(sum, key,
				 json_number_value(known) * (1 - later_share) + json_number_value(value) * later_share);
	if (!json_is_integer(known))
		return 0;

	uint64_t first = json_integer_value(known), second = json_integer_value(value);
	return set_count(sum, key, is_level(key) ? MAX(first, second) : first + second);
}

static int merge_figures(json_t *sum, json_t *later, double later_share)
{
	const char *key;
	json_t *value;
	json_object_foreach(later, key, value)
		if (json_is_object(sum) && merge_figure(sum, key, value, later_share))
			return -ENOMEM;
	return 0;
}

static json_t *list_at(json_t *object, const char *key)
{
	if (!json_is_array(json_object_get(object, key)) && json_object_set_new(object, key, json_array()))
		return NULL;
	return json_object_get(object, key);
}

int metadata_add_note(json_t *metadata, const char *note)
{
	json_t *notes = list_at(metadata, "notes");
	for (size_t i = 0; i < json_array_size(notes); i++)
		if (!strcmp(json_string_value(json_array_get(notes, i)) ?: "", note))
			return 0;
	return json_array_append_new(notes, json_string(note)) ? -ENOMEM : 0;
}

static int merge_notes(json_t *sum, const json_t *notes)
{
	for (size_t i = 0; i < json_array_size(notes); i++) {
		const char *note = json_string_value(json_array_get(notes, i));
		if (note && json_array_size(json_object_get(sum, "notes")) < MAX_LIST_ITEMS &&
		    metadata_add_note(sum, note))
			return -ENOMEM;
	}
	return 0;
}

static json_t *find_unnamed(const json_t *files, const json_t *wanted)
{
	for (size_t i = 0; i < json_array_size(files); i++)
		if (json_equal(json_object_get(json_array_get(files, i), "file"), json_object_get(wanted, "file")))
			return json_array_get(files, i);
	return NULL;
}

static int merge_unnamed(json_t *sum, const json_t *later, double later_share)
{
	json_t *files = list_at(sum, "unnamed"), *file;
	if (!files)
		return -ENOMEM;

	size_t index;
	json_array_foreach(files, index, file) {
		double share = number_at(file, "weight_share") * (1 - later_share) +
			       number_at(find_unnamed(later, file), "weight_share") * later_share;
		if (set_share(file, "weight_share", share))
			return -ENOMEM;
	}
	json_array_foreach(later, index, file) {
		if (find_unnamed(files, file) || json_array_size(files) >= MAX_LIST_ITEMS)
			continue;
		CLEANUP(json_decref) json_t *copy = json_deep_copy(file);
		if (set_share(copy, "weight_share", number_at(file, "weight_share") * later_share) ||
		    json_array_append(files, copy))
			return -ENOMEM;
	}
	return 0;
}

static double share_of(uint64_t part, uint64_t other)
{
	return part ? (double)part / ((double)part + (double)other) : 0;
}

static uint64_t length_ns(const json_t *metadata)
{
	return metadata_describe(metadata, KIND_CPU).duration_ns;
}

static int merge_kinds(json_t *sum, const json_t *later)
{
	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
		json_t *into = metadata_kind(sum, kind), *from = metadata_kind(later, kind);
		if (merge_figures(into, from, share_of(metadata_count(from, "total"), metadata_count(into, "total"))))
			return -ENOMEM;
	}
	return 0;
}

int metadata_merge(const json_t *earlier, const json_t *later, json_t **ret)
{
	CLEANUP(json_decref) json_t *sum = json_deep_copy(earlier);
	double later_share = share_of(length_ns(later), length_ns(earlier));
	uint64_t windows = (metadata_count(earlier, "merged") ?: 1) + (metadata_count(later, "merged") ?: 1);

	/* jansson leaves out of a copy what it had no memory for. */
	if (!json_equal(sum, earlier) || set_count(sum, "end_ns", metadata_count(later, "end_ns")) ||
	    (text_at(later, "end") && json_object_set_new(sum, "end", json_string(text_at(later, "end")))) ||
	    set_count(sum, "merged", windows) || merge_kinds(sum, later) ||
	    merge_figures(json_object_get(sum, "daemon"), json_object_get(later, "daemon"), later_share) ||
	    merge_unnamed(sum, json_object_get(later, "unnamed"), later_share) ||
	    merge_notes(sum, json_object_get(later, "notes")))
		return -ENOMEM;

	*ret = TAKE(sum);
	return 0;
}

int metadata_add_lost(json_t *metadata, enum kind kind, const char *cause, uint64_t weight)
{
	json_t *figures = metadata_kind(metadata, kind);
	if (!figures || !weight)
		return 0;
	if (!json_is_object(json_object_get(figures, "lost")) && json_object_set_new(figures, "lost", json_object()))
		return -ENOMEM;

	json_t *lost = json_object_get(figures, "lost");
	uint64_t kept = metadata_count(figures, "total");
	for (void *item = json_object_iter(lost); item; item = json_object_iter_next(lost, item))
		kept -= MIN(kept, metadata_count(lost, json_object_iter_key(item)));

	double whole_share = number_at(figures, "whole_share") * share_of(kept - MIN(kept, weight), weight);
	return set_count(lost, cause, metadata_count(lost, cause) + weight)
		       ?: set_share(figures, "whole_share", whole_share);
}
