#include "profile/description.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define SEVERAL "several"
#define ALL_BUT_ROUNDING 0.99999999
#define DIGITS_IN_GROUP 3
/* Past this a double no longer fits 64 bits, or its digits a quantity. */
#define LARGEST_PLAIN_NUMBER 1.8e19

static const char *const unit_names[UNIT_COUNT] = {
	[UNIT_UNKNOWN] = "counts",          [UNIT_SAMPLES] = "samples", [UNIT_MICROSECONDS] = "microseconds",
	[UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes",     [UNIT_OCCURRENCES] = "occurrences",
};

#define KIND_INFO(id, name, setter, value, help, title, event, unit, pprof_type, pprof_unit)                           \
	[KIND_##id] = { name, title, event, UNIT_##unit, pprof_type, pprof_unit },

static const struct kind_info kinds[KIND_COUNT] = {
	[KIND_UNKNOWN] = { "unknown", "Profile", "", UNIT_UNKNOWN, "samples", "count" }, KINDS(KIND_INFO, KINDS_SKIP)
};

const char *unit_name(enum unit unit)
{
	return unit_names[unit];
}

enum unit unit_find(const char *name)
{
	for (enum unit unit = 0; unit < UNIT_COUNT; unit++)
		if (strcasecmp(unit_names[unit], name) == 0)
			return unit;
	return UNIT_UNKNOWN;
}

const struct kind_info *kind_info(enum kind kind)
{
	return &kinds[kind];
}

enum kind kind_find(const char *name)
{
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (strcasecmp(kinds[kind].name, name) == 0)
			return kind;
	return KIND_UNKNOWN;
}

void description_set_text(char field[DESCRIPTION_TEXT_SIZE], const char *text)
{
	snprintf(field, DESCRIPTION_TEXT_SIZE, "%s", text ? text : "");
	text_make_printable(field);
}

const char *description_host(const struct description *description)
{
	return description->host[0] && strcmp(description->host, SEVERAL) != 0 ? description->host : NULL;
}

const char *description_title(const struct description *description)
{
	return description->is_level ? "Memory in use" : kinds[description->kind].title;
}

static long double ns_per_unit(const struct description *description)
{
	if (description->unit == UNIT_NANOSECONDS)
		return 1;
	if (description->unit == UNIT_MICROSECONDS)
		return NS_PER_US;
	if (description->unit != UNIT_SAMPLES)
		return 0;
	if (description->period_ns || !description->rate_hz)
		return description->period_ns;
	uint64_t whole_period_ns = NS_PER_SECOND / description->rate_hz;
	return whole_period_ns;
}

uint64_t description_weight_per_unit(const struct description *description)
{
	uint64_t weight = 1;
	for (uint32_t i = 0; i < description->decimals; i++)
		weight *= 10;
	return weight;
}

double description_ns_per_weight(const struct description *description)
{
	return (double)(ns_per_unit(description) / description_weight_per_unit(description));
}

bool description_counts_samples(const struct description *description)
{
	return !description->decimals && (description->unit == UNIT_SAMPLES || description->unit == UNIT_UNKNOWN);
}

struct quantity description_format_count(double count)
{
	struct quantity digits, grouped = { 0 };

	if (count >= LARGEST_PLAIN_NUMBER || (count < 1 && count != 0)) {
		snprintf(digits.text, sizeof(digits.text), "%.3g", count);
		return digits;
	}
	int decimals = count == floor(count) || count >= 1000 ? 0 : count >= 100 ? 1 : 2;
	snprintf(digits.text, sizeof(digits.text), "%.*f", decimals, count);

	size_t whole_digits = strcspn(digits.text, "."), length = 0;
	for (size_t i = 0; digits.text[i]; i++) {
		if (i && i < whole_digits && (whole_digits - i) % DIGITS_IN_GROUP == 0)
			grouped.text[length++] = ',';
		grouped.text[length++] = digits.text[i];
	}
	return grouped;
}

struct quantity description_format_weight(const struct description *description, double weight)
{
	double ns = weight * description_ns_per_weight(description);
	double count = weight / (double)description_weight_per_unit(description);

	if (ns > 0 && ns < LARGEST_PLAIN_NUMBER)
		return units_duration((uint64_t)round(ns));
	if (description->unit == UNIT_BYTES && count > 0 && count < LARGEST_PLAIN_NUMBER)
		return units_size((uint64_t)round(count));
	return description_format_count(count);
}

static PRINTF(2) void add_part(struct description_line *line, const char *format, ...)
{
	char part[2 * DESCRIPTION_TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(part, sizeof(part), format, arguments);
	va_end(arguments);

	size_t length = strlen(line->text);
	if (snprintf(line->text + length, sizeof(line->text) - length, "%s%s", length ? ", " : "", part) > 0)
		text_make_printable(line->text);
}

static void add_sampling(struct description_line *line, const struct description *description)
{
	const char *event = description->event[0] ? description->event : "sampled";

	if (description->rate_hz)
		add_part(line, "%s at %" PRIu32 " Hz", event, description->rate_hz);
	else if (description->period_ns)
		add_part(line, "%s every %s", event, units_duration(description->period_ns).text);
	else if (description->period_events)
		add_part(line, "%s, one sample in %" PRIu64, event, description->period_events);
	else if (description->event[0])
		add_part(line, "%s", event);
}

/* Only all of it shows as 100.0. */
static double shown_percent(double share)
{
	return share < ALL_BUT_ROUNDING ? MIN(100 * share, 99.9) : 100;
}

struct quantity description_format_time(uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / NS_PER_SECOND);
	unsigned milliseconds = time_ns % NS_PER_SECOND / NS_PER_MS;
	struct quantity date = { 0 };
	struct tm fields;

	size_t length = strftime(date.text, sizeof(date.text), "%Y-%m-%d %H:%M:%S", gmtime_r(&seconds, &fields));
	if (milliseconds)
		snprintf(date.text + length, sizeof(date.text) - length, ".%03u UTC", milliseconds);
	else
		snprintf(date.text + length, sizeof(date.text) - length, " UTC");
	return date;
}

struct description_line description_format_growth(const struct description *description)
{
	struct description_line line = { 0 };

	if (description->growth_since_ns)
		add_part(&line, "%c%s in the %s before", description->growth < 0 ? '-' : '+',
			 description_format_weight(description, fabs(description->growth)).text,
			 units_duration(description->end_ns - description->growth_since_ns).text);
	return line;
}

struct description_line description_summary(const struct description *description)
{
	struct description_line line = { 0 };
	time_t start = (time_t)(description->start_ns / NS_PER_SECOND);
	struct quantity date = { 0 };
	struct tm fields;

	add_sampling(&line, description);
	if (start && gmtime_r(&start, &fields))
		strftime(date.text, sizeof(date.text), "from %Y-%m-%d %H:%M:%S UTC", &fields);
	if (description->is_level && description->end_ns)
		add_part(&line, "at %s", description_format_time(description->end_ns).text);
	else if (description->duration_ns)
		add_part(&line, "%s%s%s", units_duration(description->duration_ns).text, start ? " " : "", date.text);
	else if (start)
		add_part(&line, "%s", date.text);
	if (description->is_thinned)
		add_part(&line, "with thinned windows");
	if (description->growth_since_ns)
		add_part(&line, "%s", description_format_growth(description).text);
	if (description->host[0])
		add_part(&line, description_host(description) ? "host %s" : "%s hosts", description->host);
	if (description->target[0] && strcmp(description->target_type, "host") != 0)
		add_part(&line, "%s %s", description->target_type, description->target);
	if (description->has_quality)
		add_part(&line, "%.1f%% whole stacks, %.1f%% named frames", shown_percent(description->whole_share),
			 shown_percent(description->named_share));
	return line;
}

/* A bare count can be a number of samples or events, but cannot be assumed to be a time or a size. */
static bool accepts_bare_counts(const struct description *description)
{
	return description->unit == UNIT_SAMPLES || description->unit == UNIT_OCCURRENCES;
}

static uint64_t shortest_period_ns(const struct description *description)
{
	return description->unit == UNIT_SAMPLES ? (uint64_t)ns_per_unit(description) : description->shortest_period_ns;
}

static int combine_units(const struct description *first, const struct description *second, struct description *sum)
{
	long double first_ns = ns_per_unit(first), second_ns = ns_per_unit(second);

	if (first->unit == UNIT_NANOSECONDS || first_ns != second_ns)
		sum->shortest_period_ns = MIN(shortest_period_ns(first), shortest_period_ns(second));
	if (first->unit == second->unit && first_ns == second_ns)
		return first->unit == UNIT_SAMPLES && first->period_events != second->period_events ? -EINVAL : 0;

	sum->rate_hz = 0;
	sum->period_ns = 0;
	if (first_ns > 0 && second_ns > 0) {
		sum->unit = UNIT_NANOSECONDS;
		sum->decimals = 0;
		return 0;
	}
	if (first->unit == UNIT_UNKNOWN && accepts_bare_counts(second))
		sum->unit = second->unit;
	else if (first->unit != second->unit && !(second->unit == UNIT_UNKNOWN && accepts_bare_counts(first)))
		return -EINVAL;
	return 0;
}

static void combine_text(char sum[DESCRIPTION_TEXT_SIZE], const char *other)
{
	if (other[0] && strcmp(sum, other) != 0)
		description_set_text(sum, sum[0] ? SEVERAL : other);
}

static void combine_circumstances(struct description *sum, const struct description *second, double second_share)
{
	bool both_timed = sum->duration_ns && second->duration_ns;

	if (!sum->start_ns || (second->start_ns && second->start_ns < sum->start_ns))
		sum->start_ns = second->start_ns;
	sum->end_ns = MAX(sum->end_ns, second->end_ns);
	sum->duration_ns = both_timed ? sum->duration_ns + second->duration_ns : 0;
	sum->is_excerpt |= second->is_excerpt;
	sum->is_widened |= second->is_widened;
	sum->is_thinned |= second->is_thinned;
	sum->is_level |= second->is_level;
	sum->growth += second->growth;
	if (!sum->growth_since_ns || (second->growth_since_ns && second->growth_since_ns < sum->growth_since_ns))
		sum->growth_since_ns = second->growth_since_ns;
	sum->has_quality &= second->has_quality;
	sum->whole_share += (second->whole_share - sum->whole_share) * second_share;
	sum->named_share += (second->named_share - sum->named_share) * second_share;
	sum->lines |= second->lines;
	combine_text(sum->event, second->event);
	combine_text(sum->host, second->host);
	combine_text(sum->target_type, second->target_type);
	combine_text(sum->target, second->target);
	if (!sum->group_by[0])
		description_set_text(sum->group_by, second->group_by);
}

int description_combine(const struct description *first, uint64_t first_total, const struct description *second,
			uint64_t second_total, struct description *ret, struct problem *problem)
{
	struct description sum = *first;

	if (first->kind && second->kind && first->kind != second->kind)
		return problem_set(problem, -EINVAL, "cannot mix %s (%s) with %s (%s); give profiles of one kind",
				   kinds[first->kind].name, unit_name(first->unit), kinds[second->kind].name,
				   unit_name(second->unit));
	bool named_by_event = first->kind == second->kind && (first->kind == KIND_EVENT || !first->kind);
	if (named_by_event && first->event[0] && second->event[0] && strcmp(first->event, second->event) != 0)
		return problem_set(problem, -EINVAL, "cannot mix %s with %s; give profiles of one event", first->event,
				   second->event);

	/* A bare folded file has no time, and may hold either. */
	if (first->is_level != second->is_level && first->start_ns && second->start_ns)
		return problem_set(problem, -EINVAL,
				   "cannot mix memory in use (--alloc=live) with memory allocated (--alloc)");

	sum.kind = first->kind ? first->kind : second->kind;
	sum.decimals = MAX(first->decimals, second->decimals);
	if (combine_units(first, second, &sum))
		return problem_set(problem, -EINVAL, "cannot mix units: %s with %s%s", unit_name(first->unit),
				   unit_name(second->unit),
				   first->unit == second->unit ? " taken at another period"
				   : !first->unit || !second->unit
					   ? "; say what the bare folded file holds with --kind or --unit"
					   : "; give profiles that measure the same thing");

	long double first_weight = first_total * description_factor(first, &sum);
	long double second_weight = second_total * description_factor(second, &sum);
	combine_circumstances(&sum, second,
			      second_total ? (double)(second_weight / (first_weight + second_weight)) : 0);
	*ret = sum;
	return 0;
}

long double description_factor(const struct description *from, const struct description *to)
{
	long double factor = (long double)description_weight_per_unit(to) / description_weight_per_unit(from);
	return to->unit == UNIT_NANOSECONDS && ns_per_unit(from) > 0 ? factor * ns_per_unit(from) : factor;
}
