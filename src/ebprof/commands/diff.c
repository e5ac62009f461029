#include <math.h>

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

/* With --at, each side is the selection's own period cut at that time. */
static int load_side(const struct invocation *invocation, bool after, uint64_t at_ns, struct profile **ret)
{
	struct selection side = *invocation->selection;
	const char *const *path = &invocation->arguments.items[after ? invocation->arguments.count - 1 : 0];

	if (at_ns && after)
		side.filter.since_ns = MAX(side.filter.since_ns, at_ns);
	else if (at_ns)
		side.filter.until_ns = side.filter.until_ns ? MIN(side.filter.until_ns, at_ns) : at_ns;
	return input_load(&side, path, 1, INPUT_FLAT | INPUT_MAY_BE_EMPTY, ret);
}

static int run_diff(const struct invocation *invocation)
{
	CLEANUP(profile_free) struct profile *before = NULL;
	CLEANUP(profile_free) struct profile *after = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	uint64_t limit = DEFAULT_LIMIT, at_ns = 0;
	enum diff_basis basis = DIFF_AUTOMATIC;
	double work[2] = { 0 };
	struct flame_options picture = { 0 };
	struct problem problem;
	struct diff diff;

	if (!output_is_text(invocation) && !wants_folded(invocation) && !picture_is_wanted(invocation))
		return output_refuse_suffix(invocation, ".svg, .html, .folded or .txt");
	if (basis_parse(invocation, 1, 1, &basis, work) ||
	    invocation_count(invocation, "limit", 0, UINT32_MAX, &limit) ||
	    selection_parse_moment(invocation, "at", &at_ns) ||
	    (picture_is_wanted(invocation) && picture_read_options(invocation, &picture)))
		return STATUS_WRONG_CALL;
	if (invocation->arguments.count == 1 && !at_ns) {
		log_error("diff needs two inputs, BEFORE and AFTER, or one and --at TIME");
		return STATUS_WRONG_CALL;
	}

	if (load_side(invocation, false, at_ns, &before))
		return STATUS_FAILED;
	/* A second that the first side was widened to must not count for both. */
	if (at_ns && profile_description(before)->duration_ns)
		at_ns = MAX(at_ns, profile_description(before)->end_ns);
	if (load_side(invocation, true, at_ns, &after))
		return STATUS_FAILED;
	if (!profile_total(before) && !profile_total(after)) {
		log_error("neither side has samples, so there is nothing to compare");
		return STATUS_FAILED;
	}
	/* Periods cut at a time did not do the same work, even within one command. */
	if (at_ns && !basis && profile_description(before)->duration_ns && profile_description(after)->duration_ns)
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
		    "  ebprof diff profiles --since 13:00 --at 14:00 --until 15:00\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.max_arguments = 2,
	.run = run_diff,
};
