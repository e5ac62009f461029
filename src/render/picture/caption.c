#include "render/picture/caption.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define NOT_RECORDED "not recorded"
/* Below this share of whole stacks or named frames, the picture warns. */
#define GOOD_QUALITY 0.9
#define SMALLEST_PERCENT 0.01
/* A share between these would round to 100%, and hide that something is missing. */
#define LARGEST_PARTIAL_PERCENT 99.9
#define WHOLE_PERCENT 99.999999

struct prefix {
	double size;
	const char *symbol;
};

static const struct prefix time_prefixes[] = { { 3600, "h" },  { 60, "min" },  { 1, "s" }, { 1e-3, "ms" },
					       { 1e-6, "µs" }, { 1e-9, "ns" }, { 0, NULL } };
static const struct prefix size_prefixes[] = { { 1024.0 * GIB, "TiB" }, { GIB, "GiB" }, { MIB, "MiB" },
					       { KIB, "KiB" },          { 1, "B" },     { 0, NULL } };

static const char *const measure_names[] = {
	[MEASURE_COUNT] = "count",
	[MEASURE_SECONDS] = "seconds",
	[MEASURE_BYTES] = "bytes",
	[MEASURE_SHARE] = "share",
};

void caption_init(struct caption *caption, const struct description *description, const char *title)
{
	double ns_per_weight = description_ns_per_weight(description);

	*caption = (struct caption){ .factor = 1 / (double)description_weight_per_unit(description), .counted = "" };
	snprintf(caption->title, sizeof(caption->title), "%s", title ? title : description_title(description));
	text_make_printable(caption->title);

	if (ns_per_weight > 0) {
		caption->measure = MEASURE_SECONDS;
		caption->factor = ns_per_weight / NS_PER_SECOND;
		if (description_counts_samples(description))
			caption->counted = "samples";
	} else if (description->unit == UNIT_BYTES) {
		caption->measure = MEASURE_BYTES;
	} else if (description->unit != UNIT_UNKNOWN) {
		snprintf(caption->suffix, sizeof(caption->suffix), " %s", unit_name(description->unit));
	}
}

void caption_add_fact(struct caption *caption, const char *label, bool warning, const char *format, ...)
{
	if (caption->fact_count == CAPTION_MAX_FACTS)
		return;

	struct fact *fact = &caption->facts[caption->fact_count++];
	va_list arguments;

	*fact = (struct fact){ .label = label, .warning = warning };
	va_start(arguments, format);
	vsnprintf(fact->value, sizeof(fact->value), format, arguments);
	va_end(arguments);
	text_make_printable(fact->value);
}

static void tell_event(const struct description *description, struct fact *fact)
{
	const char *event = description->event[0] ? description->event : kind_info(description->kind)->event;

	snprintf(fact->value, sizeof(fact->value), "%s", event);
}

static void tell_rate(const struct description *description, struct fact *fact)
{
	char *text = fact->value;

	if (description->rate_hz)
		snprintf(text, sizeof(fact->value), "%" PRIu32 " Hz", description->rate_hz);
	else if (description->period_ns)
		snprintf(text, sizeof(fact->value), "every %s", units_duration(description->period_ns).text);
	else if (description->period_events)
		snprintf(text, sizeof(fact->value), "1 in %" PRIu64, description->period_events);
	else if (description->kind == KIND_OFFCPU || description->kind == KIND_WAKERS ||
		 description->kind == KIND_LOCKS)
		snprintf(text, sizeof(fact->value), "timed waits");
}

static void tell_period(const struct description *description, struct fact *fact)
{
	time_t start = (time_t)(description->start_ns / NS_PER_SECOND);
	struct quantity date = { 0 };
	struct tm fields;

	if (start && gmtime_r(&start, &fields))
		strftime(date.text, sizeof(date.text), "from %Y-%m-%d %H:%M:%S UTC", &fields);
	if (description->is_level && description->end_ns) {
		snprintf(fact->value, sizeof(fact->value), "at %s", description_format_time(description->end_ns).text);
		return;
	}
	fact->warning = description->is_widened;
	snprintf(fact->value, sizeof(fact->value), "%s%s%s%s",
		 description->duration_ns ? units_duration(description->duration_ns).text : "",
		 description->duration_ns && date.text[0] ? " " : "", date.text,
		 description->is_widened ? ", widened to where samples can be cut" : "");
}

static void tell_growth(const struct description *description, struct fact *fact)
{
	description_set_text(fact->value, description_format_growth(description).text);
}

static void tell_host(const struct description *description, struct fact *fact)
{
	snprintf(fact->value, sizeof(fact->value), "%s", description->host);
}

static void tell_target(const struct description *description, struct fact *fact)
{
	if (strcmp(description->target_type, "host") == 0)
		snprintf(fact->value, sizeof(fact->value), "whole host");
	else if (description->target[0])
		snprintf(fact->value, sizeof(fact->value), "%s %s", description->target_type, description->target);
}

static void tell_quality(const struct description *description, struct fact *fact)
{
	if (!description->has_quality)
		return;
	snprintf(fact->value, sizeof(fact->value), "%s whole, %s named",
		 caption_format_share(description->whole_share, 1).text,
		 caption_format_share(description->named_share, 1).text);
	fact->warning = description->whole_share < GOOD_QUALITY || description->named_share < GOOD_QUALITY;
}

static const char *or_not_recorded(const struct fact *fact)
{
	return fact->value[0] ? fact->value : NOT_RECORDED;
}

void caption_add_origin(struct caption *caption, const struct description *before, const struct description *after)
{
	static const struct {
		const char *label;
		void (*tell)(const struct description *description, struct fact *fact);
		/* In the list of what is not known; NULL if it is not missed. */
		const char *missing;
	} origins[] = {
		{ "Event", tell_event, "event" },
		{ "Rate", tell_rate, "rate" },
		{ "Period", tell_period, "period" },
		{ "Growth", tell_growth, NULL },
		{ "Host", tell_host, "host" },
		{ "Target", tell_target, NULL },
		{ "Stacks", tell_quality, "stack quality" },
	};
	char missing[DESCRIPTION_TEXT_SIZE] = "";

	for (size_t i = 0; i < LENGTH(origins); i++) {
		struct fact first = { 0 }, second = { 0 };
		size_t length = strlen(missing);

		origins[i].tell(before ? before : after, &first);
		origins[i].tell(after, &second);
		if (strcmp(first.value, second.value) != 0)
			caption_add_fact(caption, origins[i].label, first.warning || second.warning, "%s → %s",
					 or_not_recorded(&first), or_not_recorded(&second));
		else if (first.value[0])
			caption_add_fact(caption, origins[i].label, first.warning, "%s", first.value);
		else if (origins[i].missing)
			snprintf(missing + length, sizeof(missing) - length, "%s%s", length ? ", " : "",
				 origins[i].missing);
	}
	if (missing[0])
		caption_add_fact(caption, "Not recorded", false, "%s", missing);
}

static struct quantity three_digits(double value)
{
	struct quantity digits;

	if (value >= 100)
		return description_format_count(round(value));
	snprintf(digits.text, sizeof(digits.text), "%.3g", value);
	return digits;
}

struct caption_number caption_format_weight(const struct caption *caption, double weight)
{
	double value = weight * caption->factor;
	struct caption_number number;

	if (caption->measure == MEASURE_SHARE) {
		snprintf(number.text, sizeof(number.text), "%s", caption_format_share(value, 1).text);
	} else if (caption->measure == MEASURE_COUNT) {
		snprintf(number.text, sizeof(number.text), "%s%s", three_digits(value).text, caption->suffix);
	} else {
		const struct prefix *prefix = caption->measure == MEASURE_SECONDS ? time_prefixes : size_prefixes;
		while (prefix[1].symbol && (value ? value : 1) < prefix->size)
			prefix++;
		snprintf(number.text, sizeof(number.text), "%s %s%s", three_digits(value / prefix->size).text,
			 prefix->symbol, caption->suffix);
	}
	return number;
}

struct quantity caption_format_share(double part, double whole)
{
	double percent = whole > 0 ? 100 * part / whole : 0;
	struct quantity share = { "<0.01%" };

	if (percent < WHOLE_PERCENT)
		percent = MIN(percent, LARGEST_PARTIAL_PERCENT);
	if (percent == 0 || percent >= SMALLEST_PERCENT)
		snprintf(share.text, sizeof(share.text), "%.*f%%", percent > 0 && percent < 1 ? 2 : 1, percent);
	return share;
}

struct caption_number caption_format_change(double before, double after)
{
	if (before == 0)
		return after == 0 ? (struct caption_number){ "" } : (struct caption_number){ "new" };
	if (after == 0)
		return (struct caption_number){ "gone" };

	double percent = round(100 * fabs(after - before) / before);
	struct caption_number change = { "±0%" };
	if (percent > 0)
		snprintf(change.text, sizeof(change.text), "%s%s%%", after > before ? "+" : "−",
			 description_format_count(percent).text);
	return change;
}

json_t *caption_to_json(const struct caption *caption)
{
	json_t *facts = json_array();

	for (const struct fact *fact = caption->facts; fact < caption->facts + caption->fact_count; fact++) {
		if (json_array_append_new(facts, json_pack("{s:s,s:s,s:b}", "label", fact->label, "value", fact->value,
							   "warning", fact->warning))) {
			json_decref(facts);
			return NULL;
		}
	}
	return json_pack("{s:s,s:o,s:{s:s,s:f,s:s,s:s}}", "title", caption->title, "facts", facts, "unit", "measure",
			 measure_names[caption->measure], "factor", caption->factor, "suffix", caption->suffix,
			 "counted", caption->counted);
}
