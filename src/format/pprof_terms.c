#include "format/pprof_terms.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#include "base/text.h"

enum field_type {
	FIELD_KIND,
	FIELD_UNIT,
	FIELD_TEXT,
	FIELD_FLAG,
	FIELD_U32,
	FIELD_U64,
	FIELD_SHARE,
};

static const struct field {
	const char *key;
	enum field_type type;
	size_t offset;
} fields[] = {
	{ "kind", FIELD_KIND, offsetof(struct description, kind) },
	{ "unit", FIELD_UNIT, offsetof(struct description, unit) },
	{ "rate_hz", FIELD_U32, offsetof(struct description, rate_hz) },
	{ "period_ns", FIELD_U64, offsetof(struct description, period_ns) },
	{ "period_events", FIELD_U64, offsetof(struct description, period_events) },
	{ "end_ns", FIELD_U64, offsetof(struct description, end_ns) },
	{ "whole_share", FIELD_SHARE, offsetof(struct description, whole_share) },
	{ "named_share", FIELD_SHARE, offsetof(struct description, named_share) },
	{ "lines", FIELD_FLAG, offsetof(struct description, lines) },
	{ "level", FIELD_FLAG, offsetof(struct description, is_level) },
	{ "thinned", FIELD_FLAG, offsetof(struct description, is_thinned) },
	{ "excerpt", FIELD_FLAG, offsetof(struct description, is_excerpt) },
	{ "shortest_period_ns", FIELD_U64, offsetof(struct description, shortest_period_ns) },
	{ "event", FIELD_TEXT, offsetof(struct description, event) },
	{ "host", FIELD_TEXT, offsetof(struct description, host) },
	{ "target_type", FIELD_TEXT, offsetof(struct description, target_type) },
	{ "target", FIELD_TEXT, offsetof(struct description, target) },
	{ "group_by", FIELD_TEXT, offsetof(struct description, group_by) },
};

static const char *format_number(uint64_t number, struct quantity *scratch)
{
	snprintf(scratch->text, sizeof(scratch->text), "%" PRIu64, number);
	return number ? scratch->text : "";
}

static const char *format_field(const struct description *description, const struct field *field,
				struct quantity *scratch)
{
	const void *value = (const char *)description + field->offset;

	switch (field->type) {
	case FIELD_KIND:
		return kind_info(description->kind)->name;
	case FIELD_UNIT:
		return unit_name(description->unit);
	case FIELD_TEXT:
		return value;
	case FIELD_FLAG:
		return format_number(*(const bool *)value, scratch);
	case FIELD_U32:
		return format_number(*(const uint32_t *)value, scratch);
	case FIELD_U64:
		return format_number(*(const uint64_t *)value, scratch);
	case FIELD_SHARE:
		snprintf(scratch->text, sizeof(scratch->text), "%.9g", *(const double *)value);
		return description->has_quality ? scratch->text : "";
	}
	return "";
}

bool pprof_comment_make(const struct description *description, size_t index, struct pprof_comment *ret)
{
	struct quantity scratch;

	if (index >= LENGTH(fields))
		return false;
	const char *value = format_field(description, &fields[index], &scratch);
	ret->text[0] = '\0';
	if (value[0])
		snprintf(ret->text, sizeof(ret->text), PPROF_COMMENT_PREFIX "%s=%s", fields[index].key, value);
	return true;
}

static void parse_field(struct description *description, const struct field *field, const char *text)
{
	void *value = (char *)description + field->offset;
	uint64_t number = strtoull(text, NULL, 10);
	double share = strtod(text, NULL);

	switch (field->type) {
	case FIELD_KIND:
		description->kind = kind_find(text);
		break;
	case FIELD_UNIT:
		description->unit = unit_find(text);
		break;
	case FIELD_TEXT:
		description_set_text(value, text);
		break;
	case FIELD_FLAG:
		*(bool *)value = number;
		break;
	case FIELD_U32:
		*(uint32_t *)value = MIN(number, UINT32_MAX);
		break;
	case FIELD_U64:
		*(uint64_t *)value = MIN(number, INT64_MAX);
		break;
	case FIELD_SHARE:
		description->has_quality = share >= 0 && share <= 1;
		*(double *)value = description->has_quality ? share : 0;
		break;
	}
}

bool pprof_comment_apply(const char *comment, struct description *description)
{
	if (!text_starts_with(comment, PPROF_COMMENT_PREFIX))
		return false;

	const char *key = comment + strlen(PPROF_COMMENT_PREFIX);
	for (const struct field *field = fields; field < fields + LENGTH(fields); field++)
		if (text_starts_with(key, field->key) && key[strlen(field->key)] == '=')
			parse_field(description, field, key + strlen(field->key) + 1);
	return true;
}
