#include "render/text/top.h"

#include <string.h>

#include "ebprof/input.h"
#include "ebprof/output.h"

#define DEFAULT_LIMIT 30

static int run_top(const struct invocation *invocation)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	struct top_options options = { .json = invocation_value(invocation, "json") || output_is(invocation, ".json") };
	const char *order = invocation_value(invocation, "sort");
	uint64_t limit = options.json ? 0 : DEFAULT_LIMIT;

	if (!options.json && !output_is_text(invocation))
		return output_refuse_suffix(invocation, ".txt or .json");
	if (order && strcmp(order, "self") != 0 && strcmp(order, "total") != 0) {
		log_error("--sort %s: give self or total", order);
		return STATUS_WRONG_CALL;
	}
	if (invocation_count(invocation, "limit", 0, UINT32_MAX, &limit))
		return STATUS_WRONG_CALL;
	if (input_load_arguments(invocation, INPUT_FLAT, &profile) || output_open(&output, invocation))
		return STATUS_FAILED;

	options.order = order && strcmp(order, "total") == 0 ? TALLY_BY_TOTAL : TALLY_BY_SELF;
	options.limit = limit;
	return output_finish(&output, top_write(profile, &options, output.stream));
}

static const struct command_option options[] = {
	{ "sort", 0, "self|total", "the order; default self" },
	{ "limit", 'n', "N", "show so many functions; default 30, 0 for all" },
	{ "json", 0, NULL, "exact weights of all functions, as JSON" },
	{ "output", 'o', "FILE", "write F.txt or F.json" },
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.usage = "INPUT...",
	.summary = "the heaviest functions, by self and total weight",
	.examples = "  ebprof top profiles --since 10m\n"
		    "  ebprof top profiles --kind offcpu --where process=nginx --sort total\n",
	.notes =
		"Self is the weight of a function's own code; total includes what it calls, with recursion counted once.\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.run = run_top,
};
