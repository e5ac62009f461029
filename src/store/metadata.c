#include "store/metadata.h"

#include <errno.h>
#include <stdio_ext.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define JSON_STYLE (JSON_INDENT(2) | JSON_REAL_PRECISION(6))
#define MAX_GAP_NS NS_PER_SECOND

DEFINE_SCHEMA(metadata, METADATA_FIELDS)

int metadata_new(struct metadata **ret)
{
	struct metadata *metadata = calloc(1, sizeof(*metadata));
	if (!metadata)
		return -ENOMEM;

	*ret = metadata;
	return 0;
}

void metadata_free(struct metadata *metadata)
{
	if (!metadata)
		return;
	schema_release(metadata_schema(), metadata);
	intern_release(&metadata->texts);
	free(metadata);
}

const char *metadata_keep(struct metadata *metadata, const char *text)
{
	CLEANUP(free) char *copy = strdup(text);
	if (!copy)
		return NULL;

	text_make_printable(copy);
	return intern_string(&metadata->texts, copy);
}

int metadata_read(FILE *stream, struct metadata **ret, struct problem *problem)
{
	json_error_t error;

	/* jansson reads byte by byte, and locking the stream for each would take a third of the time. */
	__fsetlocking(stream, FSETLOCKING_BYCALLER);
	/* jansson takes some failed allocations for bad syntax. */
	errno = 0;
	CLEANUP(json_decref) json_t *json = json_loadf(stream, 0, &error);
	if (errno == ENOMEM)
		return -ENOMEM;
	if (!json)
		return problem_set(problem, -EBADMSG, "%s", error.text);

	CLEANUP(metadata_free) struct metadata *metadata = NULL;
	int err = metadata_new(&metadata) ?: schema_read(metadata_schema(), json, &metadata->texts, metadata);
	if (!err)
		*ret = TAKE(metadata);
	return err;
}

int metadata_write(const struct metadata *metadata, FILE *stream)
{
	CLEANUP(json_decref) json_t *json = NULL;
	int err = schema_write(metadata_schema(), metadata, &json);
	if (err)
		return err;

	errno = 0;
	if (json_dumpf(json, stream, JSON_STYLE) || fputc('\n', stream) == EOF)
		return errno ? -errno : -ENOMEM;
	return 0;
}

int metadata_copy(const struct metadata *metadata, struct metadata **ret)
{
	CLEANUP(metadata_free) struct metadata *copy = NULL;
	int err = metadata_new(&copy) ?: schema_copy(metadata_schema(), copy, metadata, &copy->texts);

	if (!err)
		*ret = TAKE(copy);
	return err;
}

bool metadata_can_merge(const struct metadata *earlier, const struct metadata *later)
{
	return schema_can_merge(metadata_schema(), earlier, later);
}

static bool measure_alike(const struct kind_metadata *one, const struct kind_metadata *other)
{
	return one->is_on == other->is_on && one->live == other->live && one->period_ns == other->period_ns &&
	       one->period_events == other->period_events && strcmp(one->event ?: "", other->event ?: "") == 0;
}

bool metadata_follows(const struct metadata *earlier, const struct metadata *later)
{
	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		if (!measure_alike(&earlier->kinds[kind], &later->kinds[kind]))
			return false;
	return MAX(earlier->end_ns, later->start_ns) - MIN(earlier->end_ns, later->start_ns) <= MAX_GAP_NS &&
	       metadata_can_merge(earlier, later);
}

static double share_of(uint64_t part, uint64_t other)
{
	return part ? (double)part / ((double)part + (double)other) : 0;
}

int metadata_merge(const struct metadata *earlier, const struct metadata *later, struct metadata **ret)
{
	double later_share = share_of(metadata_length_ns(later), metadata_length_ns(earlier));
	CLEANUP(metadata_free) struct metadata *sum = NULL;

	int err = metadata_copy(earlier, &sum);
	if (err)
		return err;
	/* Only the later of two levels is kept. */
	struct kind_metadata *allocations = &sum->kinds[KIND_ALLOC];
	if (allocations->live && later->kinds[KIND_ALLOC].is_on)
		allocations->total = allocations->taken = allocations->lost.count = 0;
	err = schema_merge(metadata_schema(), sum, later, later_share, &sum->texts);
	if (err)
		return err;

	struct kind_metadata *cpu = &sum->kinds[KIND_CPU];
	if (cpu->kernel_cpu_ns)
		cpu->accounted_share = (double)cpu->accounted_cpu_ns / (double)cpu->kernel_cpu_ns;

	/* A window that was never merged does not have the key. */
	sum->merged = MAX(earlier->merged, 1) + MAX(later->merged, 1);
	*ret = TAKE(sum);
	return 0;
}

uint64_t metadata_length_ns(const struct metadata *metadata)
{
	return MAX(metadata->end_ns, metadata->start_ns) - metadata->start_ns;
}

static void join_group_by(const struct texts *labels, char ret[DESCRIPTION_TEXT_SIZE])
{
	char joined[DESCRIPTION_TEXT_SIZE] = "";

	ARRAY_FOREACH(label, *labels) {
		size_t length = strlen(joined);
		snprintf(joined + length, sizeof(joined) - length, "%s%s", length ? "," : "", *label);
	}
	description_set_text(ret, joined);
}

struct description metadata_describe(const struct metadata *metadata, enum kind kind)
{
	const struct kind_metadata *own = &metadata->kinds[kind];
	struct description description = {
		.kind = kind,
		.unit = kind_info(kind)->unit,
		.start_ns = metadata->start_ns,
		.end_ns = metadata->end_ns,
		.duration_ns = metadata_length_ns(metadata),
		.has_quality = own->has_quality,
		.whole_share = own->whole_share,
		.named_share = own->named_share,
		.is_thinned = metadata->thinned.level,
		.is_level = own->live,
		.lines = metadata->lines,
	};

	if (kind == KIND_CPU || kind == KIND_WALL || kind == KIND_EVENT) {
		description.rate_hz = metadata->rate_hz;
		description.period_ns = own->period_ns;
		description.period_events = own->period_events;
		description_set_text(description.event, own->event ?: metadata->event);
	}
	description_set_text(description.host, metadata->host);
	description_set_text(description.target_type, metadata->target.type);
	description_set_text(description.target, metadata->target.value);
	join_group_by(&metadata->group_by, description.group_by);
	return description;
}

int metadata_add_lost(struct metadata *metadata, enum kind kind, const char *cause, uint64_t weight)
{
	struct kind_metadata *own = &metadata->kinds[kind];
	uint64_t kept = own->total - MIN(own->total, counts_sum(&own->lost));

	if (!own->is_on || !weight)
		return 0;
	own->whole_share *= share_of(kept - MIN(kept, weight), weight);
	return counts_add(&own->lost, cause, weight);
}
