#include <math.h>
#include <string.h>

#include "ebprof/basis.h"
#include "ebprof/input.h"
#include "ebprof/output.h"
#include "ebprof/picture.h"
#include "format/folded.h"

#define DEFAULT_LIMIT 30

/* The side that needs it less is left as it is and the other is scaled up, so that no stack is rounded away. */
static int write_folded(const struct diff *diff, bool gzip, FILE *stream)
{
	CLEANUP(sink_free) struct sink *sink = NULL;
	double before = diff->before_factor * (double)description_weight_per_unit(profile_description(diff->before));
	double after = diff->after_factor * (double)description_weight_per_unit(profile_description(diff->after));
	double least = fmin(before, after);

	log_info("%s", diff->basis);
	if (before != after)
		log_info("For that, the counts %s were multiplied by %.6g.", before > after ? "before" : "after",
			 fmax(before, after) / least);
	int err = sink_new(stream, gzip, &sink);
	if (!err)
		err = folded_write_pair(diff->before, before / least, diff->after, after / least, sink);
	return err ? err : sink_finish(sink);
}

static bool wants_folded(const struct invocation *invocation)
{
	return output_is(invocation, ".folded") || output_is(invocation, ".folded.gz");
}

static int write_diff(const struct invocation *invocation, const struct diff *diff, const struct flame_options *picture,
		      size_t limit, FILE *stream)
{
	if (picture_is_wanted(invocation)) {
		log_info("%s", diff->basis);
		return flame_write_diff(diff, picture, stream);
	}
	if (wants_folded(invocation))
		return write_folded(diff, output_is(invocation, ".gz"), stream);
	return diff_write_table(diff, limit, stream);
}

/* The selection of each side, where it differs. */
struct sides {
	uint64_t at_ns;
	struct period base;
	ARRAY(struct condition) where;
};

static void sides_release_cleanup(struct sides *sides)
{
	free(sides->where.items);
}

static int parse_sides(const struct invocation *invocation, struct sides *sides)
{
	const char *against = invocation_value(invocation, "against");
	struct condition condition;

	if (selection_parse_moment(invocation, "at", &sides->at_ns) ||
	    selection_parse_period(invocation, "base-since", "base-until", &sides->base) ||
	    (against && selection_parse_condition("against", against, &condition)))
		return -EINVAL;
	for (size_t i = 0; against && i <= invocation->selection->where.count; i++)
		if (ARRAY_PUSH(sides->where, i ? invocation->selection->where.items[i - 1] : condition))
			return -ENOMEM;
	for (size_t i = 1; i < sides->where.count; i++) {
		if (!sides->where.items[i].is_negated &&
		    strcmp(sides->where.items[i].key, sides->where.items[0].key) == 0) {
			log_error(
				"--against and --where both choose by %s; narrow the rest with --where %s!=VALUE or !~REGEX instead",
				sides->where.items[0].key, sides->where.items[0].key);
			return -EINVAL;
		}
	}

	bool has_base = sides->base.start_ns || sides->base.end_ns;
	if (has_base && sides->at_ns)
		log_error("give either --at, or --base-since and --base-until");
	else if (invocation->arguments.count == 1 && !sides->at_ns && !has_base && !against)
		log_error(
			"diff needs two inputs, BEFORE and AFTER, or one and --at TIME, --base-since TIME or --against LABEL=VALUE");
	else
		return 0;
	return -EINVAL;
}

/* Without --against, one input is BEFORE and the other AFTER. With it, each side is read from them all. */
static int load_side(const struct invocation *invocation, struct sides *sides, bool after, struct profile **ret)
{
	struct selection side = *invocation->selection;
	size_t first = after && !sides->where.count ? invocation->arguments.count - 1 : 0;
	unsigned flags = INPUT_FLAT | INPUT_MAY_BE_EMPTY | (picture_is_wanted(invocation) ? INPUT_KEEP_VERDICTS : 0);

	if (sides->at_ns && after)
		side.filter.since_ns = MAX(side.filter.since_ns, sides->at_ns);
	else if (sides->at_ns)
		side.filter.until_ns = side.filter.until_ns ? MIN(side.filter.until_ns, sides->at_ns) : sides->at_ns;
	if (!after && (sides->base.start_ns || sides->base.end_ns)) {
		side.filter.since_ns = sides->base.start_ns;
		side.filter.until_ns = sides->base.end_ns;
	}
	if (sides->where.count) {
		/* Turned round for the first side, and back again for the second. */
		sides->where.items[0].is_negated ^= true;
		side.filter.where = sides->where.items;
		side.filter.where_count = sides->where.count;
	}
	return input_load(&side, invocation->arguments.items + first,
			  sides->where.count ? invocation->arguments.count : 1, flags, ret);
}

static int run_diff(const struct invocation *invocation)
{
	CLEANUP(profile_free) struct profile *before = NULL;
	CLEANUP(profile_free) struct profile *after = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	uint64_t limit = DEFAULT_LIMIT;
	CLEANUP(sides_release) struct sides sides = { 0 };
	enum diff_basis basis = DIFF_AUTOMATIC;
	double work[2] = { 0 };
	struct flame_options picture = { 0 };
	struct problem problem;
	struct diff diff;

	if (!output_is_text(invocation) && !wants_folded(invocation) && !picture_is_wanted(invocation))
		return output_refuse_suffix(invocation, ".svg, .html, .folded or .txt");
	if (basis_parse(invocation, 1, 1, &basis, work) ||
	    invocation_count(invocation, "limit", 0, UINT32_MAX, &limit) || parse_sides(invocation, &sides) ||
	    (picture_is_wanted(invocation) && picture_read_options(invocation, &picture)))
		return STATUS_WRONG_CALL;
	if (invocation->arguments.count > 2 && !sides.where.count) {
		log_error("too many arguments; usage: ebprof diff BEFORE AFTER, or INPUT... --against LABEL=VALUE");
		return STATUS_WRONG_CALL;
	}

	if (load_side(invocation, &sides, false, &before))
		return STATUS_FAILED;
	/* A second that the first side was widened to must not count for both. */
	if (sides.at_ns && profile_description(before)->duration_ns)
		sides.at_ns = MAX(sides.at_ns, profile_description(before)->end_ns);
	if (load_side(invocation, &sides, true, &after))
		return STATUS_FAILED;
	if (!profile_total(before) && !profile_total(after)) {
		log_error("neither side has samples, so there is nothing to compare");
		return STATUS_FAILED;
	}
	/* Periods cut at a time did not do the same work, even within one command. */
	if ((sides.at_ns || sides.base.start_ns || sides.base.end_ns) && !basis &&
	    profile_description(before)->duration_ns && profile_description(after)->duration_ns)
		basis = DIFF_PER_SECOND;
	if (diff_prepare(before, after, &(struct diff_request){ basis, work[0], work[1] }, &diff, &problem)) {
		log_error("%s", problem.text);
		return STATUS_FAILED;
	}
	basis_warn((const struct profile *[]){ before, after }, 2, basis, diff.basis_used);
	if (output_open(&output, invocation))
		return STATUS_FAILED;
	return output_finish(&output, write_diff(invocation, &diff, &picture, limit, output.stream));
}

static const struct command_option options[] = {
	{ "output", 'o', "FILE", "F.svg or F.html: red is slower, blue faster; F.folded: two counts a line" },
	BASIS_OPTIONS,
	{ "at", 0, "TIME", "compare what came before this time with what came after" },
	{ "base-since", 0, "TIME", "the start of the period before; --since and --until give the one after" },
	{ "base-until", 0, "TIME", "its end" },
	{ "against", 0, "LABEL=VALUE", "compare these samples, such as one host's, with the rest" },
	{ "limit", 'n', "N", "show so many functions in the table; default 30, 0 for all" },
	PICTURE_OPTIONS,
	{ 0 },
};

const struct command diff_command = {
	.name = "diff",
	.usage = "BEFORE AFTER [-o F.svg|F.html|F.folded]",
	.summary = "what got slower and what got faster, in absolute terms",
	.examples = "  ebprof diff before.folded after.folded\n"
		    "  ebprof diff old-profiles new-profiles --work 120000,95000 -o diff.html\n"
		    "  ebprof diff profiles --since 13:00 --at 14:00 --until 15:00\n"
		    "  ebprof diff profiles --base-since 25h --base-until 24h --since 1h\n"
		    "  ebprof diff fleet --against host=web-7\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.run = run_diff,
};
