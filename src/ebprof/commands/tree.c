#include "render/text/tree.h"

#include "ebprof/input.h"
#include "ebprof/output.h"

#define DEFAULT_MIN_SHARE 0.005

static int run_tree(const struct invocation *invocation)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	struct tree_options options = { .min_share = DEFAULT_MIN_SHARE,
					.reverse = invocation_value(invocation, "reverse") };
	uint64_t depth = 0;

	if (!output_is_text(invocation))
		return output_refuse_suffix(invocation, ".txt");
	if (invocation_percent(invocation, "min-share", 100, &options.min_share) ||
	    invocation_count(invocation, "depth", 0, UINT32_MAX, &depth))
		return STATUS_WRONG_CALL;
	if (input_load_arguments(invocation, INPUT_FLAT, &profile) || output_open(&output, invocation))
		return STATUS_FAILED;

	options.max_depth = depth;
	return output_finish(&output, tree_write(profile, &options, output.stream));
}

static const struct command_option options[] = {
	{ "min-share", 0, "PERCENT", "sum lighter branches in one row; default 0.5" },
	{ "depth", 0, "N", "show so many levels" },
	{ "reverse", 0, NULL, "start from the leaves and show their callers" },
	{ "output", 'o', "FILE", "write F.txt" },
	{ 0 },
};

const struct command tree_command = {
	.name = "tree",
	.usage = "INPUT...",
	.summary = "the call tree, heaviest branch first",
	.examples = "  ebprof tree cpu.folded --min-share 2\n"
		    "  ebprof tree profiles --kind offcpu --group-by process,thread --depth 2\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.run = run_tree,
};
