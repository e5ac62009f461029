#include "format/pprof_meaning.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/pprof_terms.h"

#define MAX_TYPES_OFFERED 16
/* No profiler samples this rarely, so a longer period has the wrong unit, and the samples stay a plain count. */
#define MAX_PERIOD_NS (3600 * NS_PER_SECOND)

static const struct pprof_unit {
	const char *name;
	enum unit unit;
	uint64_t multiplier;
} units[] = {
	{ "nanoseconds", UNIT_NANOSECONDS, 1 },
	{ "ns", UNIT_NANOSECONDS, 1 },
	{ "microseconds", UNIT_NANOSECONDS, NS_PER_US },
	{ "us", UNIT_NANOSECONDS, NS_PER_US },
	{ "milliseconds", UNIT_NANOSECONDS, NS_PER_MS },
	{ "ms", UNIT_NANOSECONDS, NS_PER_MS },
	{ "seconds", UNIT_NANOSECONDS, NS_PER_SECOND },
	{ "s", UNIT_NANOSECONDS, NS_PER_SECOND },
	{ "bytes", UNIT_BYTES, 1 },
	{ "kilobytes", UNIT_BYTES, KIB },
	{ "megabytes", UNIT_BYTES, MIB },
};

static const char *text_at(const struct pprof_tables *tables, int64_t index)
{
	const char *text = pprof_tables_string(tables, index);
	return text ? text : "";
}

static struct pprof_unit find_unit(const struct pprof_tables *tables, struct pprof_value_type type)
{
	for (size_t i = 0; i < LENGTH(units); i++)
		if (strcasecmp(units[i].name, text_at(tables, type.unit)) == 0)
			return units[i];
	bool samples = strcmp(text_at(tables, type.type), "samples") == 0;
	return (struct pprof_unit){ "count", samples ? UNIT_SAMPLES : UNIT_OCCURRENCES, 1 };
}

static enum kind kind_of_type(const struct pprof_tables *tables, struct pprof_value_type type)
{
	enum unit unit = find_unit(tables, type).unit;

	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		if (strcmp(kind_info(kind)->pprof_type, text_at(tables, type.type)) == 0 &&
		    (unit == UNIT_NANOSECONDS) == (strcmp(kind_info(kind)->pprof_unit, "nanoseconds") == 0))
			return kind;
	return KIND_UNKNOWN;
}

static int refuse_missing_type(const struct pprof_tables *tables, const char *wanted, struct problem *problem)
{
	char names[DESCRIPTION_TEXT_SIZE] = "";

	ARRAY_FOREACH(type, tables->sample_types) {
		size_t length = strlen(names);
		snprintf(names + length, sizeof(names) - length, "%s%s", length ? ", " : "",
			 text_at(tables, type->type));
	}
	return problem_set(problem, -EINVAL, "holds no %s samples, only %s; choose one with --sample-type", wanted,
			   names);
}

bool pprof_offer_other_types(struct pprof_tables *tables, size_t column, const char *fault, struct problem *problem)
{
	size_t count = MIN(tables->sample_types.count, MAX_TYPES_OFFERED);
	bool has_positive[MAX_TYPES_OFFERED] = { 0 }, has_negative[MAX_TYPES_OFFERED] = { 0 };
	char names[DESCRIPTION_TEXT_SIZE] = "";
	struct reader cursor = tables->message;
	const Pb__Sample *sample = NULL;

	while (!pprof_tables_next_sample(tables, &cursor, &sample) && sample) {
		for (size_t i = 0; i < MIN(count, sample->n_value); i++) {
			has_positive[i] |= sample->value[i] > 0;
			has_negative[i] |= sample->value[i] < 0;
		}
	}
	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(names);
		if (has_positive[i] && !has_negative[i])
			snprintf(names + length, sizeof(names) - length, "%s%s", length ? " or " : "",
				 text_at(tables, tables->sample_types.items[i].type));
	}
	if (names[0])
		problem_set(problem, 0, "has %s for %s; give --sample-type %s", fault,
			    text_at(tables, tables->sample_types.items[column].type), names);
	return names[0];
}

/* As in pprof itself, the default is the last unless the file names one. */
static int choose_column(const struct pprof_tables *tables, enum kind kind, const char *sample_type, size_t *ret,
			 struct problem *problem)
{
	const char *wanted = sample_type ? sample_type : text_at(tables, tables->default_sample_type);
	size_t count = tables->sample_types.count, by_name = count, by_kind = count;

	for (size_t i = 0; i < count; i++) {
		if (strcmp(text_at(tables, tables->sample_types.items[i].type), wanted) == 0)
			by_name = i;
		if (kind && kind_of_type(tables, tables->sample_types.items[i]) == kind)
			by_kind = i;
	}
	if (sample_type && by_name == count)
		return refuse_missing_type(tables, sample_type, problem);
	*ret = !sample_type && by_kind < count ? by_kind : MIN(by_name, count - 1);
	return 0;
}

static void describe_foreign(const struct pprof_tables *tables, struct pprof_value_type type,
			     struct pprof_meaning *meaning)
{
	struct description *description = &meaning->description;
	struct pprof_unit period_unit = find_unit(tables, tables->period_type);
	bool counts_samples = description->unit == UNIT_SAMPLES;
	bool periodic =
		period_unit.unit == UNIT_NANOSECONDS &&
		(counts_samples || (description->unit == UNIT_NANOSECONDS && type.type == tables->period_type.type));

	description->kind = kind_of_type(tables, counts_samples ? tables->period_type : type);
	if (!description->kind && !counts_samples)
		description_set_text(description->event, text_at(tables, type.type));
	description->is_level = text_starts_with(text_at(tables, type.type), "inuse_");
	if (periodic && tables->period > 1 && (uint64_t)tables->period <= MAX_PERIOD_NS / period_unit.multiplier) {
		description->period_ns = tables->period * period_unit.multiplier;
		description->rate_hz =
			NS_PER_SECOND % description->period_ns ? 0 : NS_PER_SECOND / description->period_ns;
		meaning->coarser_unit = UNIT_SAMPLES;
	}
}

int pprof_find_meaning(const struct pprof_tables *tables, enum kind kind, const char *sample_type,
		       struct pprof_meaning *ret, struct problem *problem)
{
	struct pprof_meaning meaning = { 0 };
	struct description *description = &meaning.description;

	if (!tables->sample_types.count)
		return -EBADMSG;
	int err = choose_column(tables, kind, sample_type, &meaning.column, problem);
	if (err)
		return err;
	ARRAY_FOREACH(comment, tables->comments)
		meaning.ours |= pprof_comment_apply(text_at(tables, *comment), description);

	struct pprof_value_type type = tables->sample_types.items[meaning.column];
	struct pprof_unit unit = find_unit(tables, type);
	meaning.multiplier = unit.multiplier;
	if (unit.unit == UNIT_NANOSECONDS)
		meaning.coarser_unit = description->unit;
	if (!meaning.ours || unit.unit == UNIT_NANOSECONDS)
		description->unit = unit.unit;
	if (!meaning.ours)
		describe_foreign(tables, type, &meaning);

	description->start_ns = tables->time_nanos;
	description->duration_ns = tables->duration_nanos;
	if (description->start_ns)
		description->end_ns = MAX(description->end_ns ? description->end_ns
							      : description->start_ns + description->duration_ns,
					  description->start_ns);
	else
		description->end_ns = 0;
	*ret = meaning;
	return 0;
}
