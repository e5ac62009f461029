#include "ebprof/selection.h"

#include <string.h>

#include "analysis/activity/site.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/moment.h"
#include "ebprof/debug_search.h"
#include "profile/grouping.h"

#define MAX_RATE_HZ 1000000
#define MAX_MESSAGE 256

const struct command_option selection_options[] = {
	{ "kind", 0, "KIND", "one of" KIND_NAMES "; by default cpu, or the only one" },
	{ "since", 0, "TIME", MOMENT_FORMS "; UTC unless it says" },
	{ "until", 0, "TIME", "as --since; the end is not included" },
	{ "where", 0, "LABEL=VALUE", "only samples with this label; also LABEL!=VALUE and LABEL~REGEX; may repeat" },
	{ "group-by", 0, "LIST", "root frames: process, thread, unit, pod, host or any label; or none" },
	{ "focus", 0, "REGEX", "only stacks with a frame that matches" },
	{ "ignore", 0, "REGEX", "leave out stacks with a frame that matches" },
	{ "hide-idle", 0, NULL, "leave out the time in which threads waited for work" },
	{ "idle-in", 0, "REGEX", "count waits with a frame that matches as idle" },
	{ "busy-in", 0, "REGEX", "count waits with a frame that matches as stalled" },
	{ "hide", 0, "LIST", "drop frames of these sorts: kernel, runtime, unnamed, inlined" },
	{ "hide-frames", 0, "REGEX", "drop the frames that match; their weight goes to the caller" },
	{ "debug-dir", 0, "DIR", "name frames from the debug files or unstripped builds there; may repeat" },
	{ "lines", 0, NULL, "show files and lines, where a pprof file has them" },
	{ "sample-type", 0, "NAME", "which of a pprof file's values to read, such as alloc_objects" },
	{ "unit", 0, "UNIT", "what a bare folded file counts: samples, us, ns, bytes or occurrences" },
	{ "rate", 0, "HZ", "the rate at which a bare folded file was sampled, to show time" },
	{ 0 },
};

void selection_release_cleanup(struct selection *selection)
{
	naming_free(selection->naming);
	free(selection->debug_directories.items);
	free(selection->where.items);

	const struct profile_filter *filter = &selection->filter;
	const regex_t *patterns[] = { filter->focus, filter->ignore, filter->idle_in, filter->busy_in,
				      filter->hide_frames };
	for (size_t i = 0; i < LENGTH(patterns); i++)
		if (patterns[i])
			regfree((regex_t *)patterns[i]);
}

int selection_compile(const char *what, const char *pattern, regex_t *ret)
{
	char message[MAX_MESSAGE];

	int err = regcomp(ret, pattern, REG_EXTENDED | REG_NOSUB);
	if (!err)
		return 0;
	regerror(err, ret, message, sizeof(message));
	log_error("%s %s: not a POSIX extended regular expression (%s); put \\ before ( [ + * to match them", what,
		  pattern, message);
	return -EINVAL;
}

/* Given several times, any of them matches. */
static int parse_pattern(const struct invocation *invocation, const char *flag, regex_t *storage, const regex_t **ret)
{
	CLEANUP(free) char *joined = NULL;

	ARRAY_FOREACH(given, invocation->options) {
		if (strcmp(given->option->name, flag + strlen("--")) != 0)
			continue;
		CLEANUP(free) char *earlier = TAKE(joined);
		char *longer = NULL;
		if (asprintf(&longer, "%s%s%s", earlier ? earlier : "", earlier ? "|" : "", given->value) < 0)
			return -ENOMEM;
		joined = longer;
	}
	if (!joined)
		return 0;
	int err = selection_compile(flag, joined, storage);
	if (!err)
		*ret = storage;
	return err;
}

int selection_parse_moment(const struct invocation *invocation, const char *name, uint64_t *value_ns)
{
	const char *text = invocation_value(invocation, name);

	/* "10m" asks for no particular fraction of a second, so it gets one at which samples can be cut. */
	uint64_t now_ns = (text_ends_with(name, "until") ? period_second_after : period_second_before)(clock_wall_ns());

	if (!text || !moment_parse(text, now_ns, value_ns))
		return 0;
	log_error("--%s %s: not a time; give " MOMENT_FORMS, name, text);
	return -EINVAL;
}

int selection_parse_period(const struct invocation *invocation, const char *since, const char *until,
			   struct period *period)
{
	if (selection_parse_moment(invocation, since, &period->start_ns) ||
	    selection_parse_moment(invocation, until, &period->end_ns))
		return -EINVAL;
	period->end_ns = period_default_end(period->start_ns, period->end_ns, clock_wall_ns());
	if (!period->end_ns || period->start_ns < period->end_ns)
		return 0;
	log_error("--%s %s is not before --%s %s", since, invocation_value(invocation, since), until,
		  invocation_value(invocation, until));
	return -EINVAL;
}

static int parse_period(struct profile_filter *filter, const struct invocation *invocation)
{
	struct period period = { 0 };

	int err = selection_parse_period(invocation, "since", "until", &period);
	filter->since_ns = period.start_ns;
	filter->until_ns = period.end_ns;
	return err;
}

int selection_parse_condition(const char *name, const char *text, struct condition *ret)
{
	struct problem problem;

	int err = condition_parse(text, false, ret, &problem);
	if (err)
		log_error("--%s %s: %s", name, text, problem.text);
	return err;
}

static int parse_where(struct selection *selection, const struct invocation *invocation)
{
	ARRAY_FOREACH(given, invocation->options) {
		struct condition condition;
		if (strcmp(given->option->name, "where") != 0)
			continue;
		int err = selection_parse_condition("where", given->value, &condition)
				  ?: ARRAY_PUSH(selection->where, condition);
		if (err)
			return err;
	}
	selection->filter.where = selection->where.items;
	selection->filter.where_count = selection->where.count;
	return 0;
}

static int rename_frames(void *naming, struct profile **profile, struct problem *problem)
{
	return naming_apply(naming, profile, problem);
}

static int parse_naming(struct selection *selection, const struct invocation *invocation)
{
	struct profile_filter *filter = &selection->filter;

	ARRAY_FOREACH(given, invocation->options)
		if (strcmp(given->option->name, "debug-dir") == 0 &&
		    ARRAY_PUSH(selection->debug_directories, given->value))
			return -ENOMEM;
	filter->renames_only_unnamed = !selection->debug_directories.count;
	if (filter->renames_only_unnamed && !debug_search_has_server())
		return 0;

	int err = naming_new(selection->debug_directories.items, selection->debug_directories.count,
			     filter->renames_only_unnamed, &selection->naming);
	filter->rename = rename_frames;
	filter->rename_context = selection->naming;
	return err;
}

static int parse_group_by(struct profile_filter *filter, const char *list)
{
	struct grouping grouping;

	if (list && (strlen(list) >= DESCRIPTION_TEXT_SIZE || grouping_parse(list, &grouping))) {
		log_error("--group-by takes at most %d labels, in %d characters", GROUPING_MAX_KEYS,
			  DESCRIPTION_TEXT_SIZE - 1);
		return -EINVAL;
	}
	filter->group_by = list && strcmp(list, "none") == 0 ? "" : list;
	return 0;
}

static int parse_hidden(struct profile_filter *filter, const struct invocation *invocation)
{
	filter->is_hidden = frame_is_hidden;
	ARRAY_FOREACH(given, invocation->options) {
		if (strcmp(given->option->name, "hide") == 0 && !hidden_frames_parse(given->value, &filter->hidden)) {
			log_error(
				"--hide %s: give a list of kernel, runtime, unnamed and inlined; or use --hide-idle or --hide-frames",
				given->value);
			return -EINVAL;
		}
	}
	return 0;
}

static enum unit parse_unit(const char *text)
{
	if (strcmp(text, "us") == 0 || strcmp(text, "µs") == 0)
		return UNIT_MICROSECONDS;
	return strcmp(text, "ns") == 0 ? UNIT_NANOSECONDS : unit_find(text);
}

static int parse_measure(struct selection *selection, const struct invocation *invocation)
{
	const char *kind = invocation_value(invocation, "kind"), *unit = invocation_value(invocation, "unit");
	uint64_t rate_hz = 0;

	selection->kind = kind ? kind_find(kind) : KIND_UNKNOWN;
	if (kind && !selection->kind) {
		log_error("--kind %s: give one of" KIND_NAMES, kind);
		return -EINVAL;
	}
	selection->unit = unit ? parse_unit(unit) : UNIT_UNKNOWN;
	if (unit && !selection->unit) {
		log_error(
			"--unit %s: give samples, us, ns, bytes or occurrences; for a systemd unit, use --where unit=NAME",
			unit);
		return -EINVAL;
	}
	int err = invocation_count(invocation, "rate", 1, MAX_RATE_HZ, &rate_hz);
	selection->rate_hz = rate_hz;
	selection->sample_type = invocation_value(invocation, "sample-type");
	return err;
}

int selection_parse(struct selection *selection, const struct invocation *invocation)
{
	struct profile_filter *filter = &selection->filter;

	filter->lines = invocation_value(invocation, "lines");
	filter->hide_idle = invocation_value(invocation, "hide-idle");
	int err = parse_measure(selection, invocation);
	if (!err)
		err = parse_period(filter, invocation);
	if (!err)
		err = parse_where(selection, invocation);
	if (!err)
		err = parse_group_by(filter, invocation_value(invocation, "group-by"));
	if (!err)
		err = parse_pattern(invocation, "--focus", &selection->focus, &filter->focus);
	if (!err)
		err = parse_pattern(invocation, "--ignore", &selection->ignore, &filter->ignore);
	if (!err)
		err = parse_pattern(invocation, "--idle-in", &selection->idle_in, &filter->idle_in);
	if (!err)
		err = parse_pattern(invocation, "--busy-in", &selection->busy_in, &filter->busy_in);
	if (!err)
		err = parse_pattern(invocation, "--hide-frames", &selection->hide_frames, &filter->hide_frames);
	if (!err)
		err = parse_hidden(filter, invocation);
	if (!err)
		err = parse_naming(selection, invocation);
	if (err == -ENOMEM)
		log_error("out of memory");
	return err;
}
