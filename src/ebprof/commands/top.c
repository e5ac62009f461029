#include "render/text/top.h"

#include <string.h>

#include "analysis/site_weights.h"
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
	if (order && strcmp(order, "self") != 0 && strcmp(order, "total") != 0 && strcmp(order, "site") != 0) {
		log_error("--sort %s: give self, total or site", order);
		return STATUS_WRONG_CALL;
	}
	if (invocation_count(invocation, "limit", 0, UINT32_MAX, &limit))
		return STATUS_WRONG_CALL;
	unsigned flags = INPUT_FLAT | (!order || strcmp(order, "site") == 0 ? INPUT_KEEP_SITES : 0);
	if (input_load_arguments(invocation, flags, &profile) || output_open(&output, invocation))
		return STATUS_FAILED;

	options.order = order && strcmp(order, "total") == 0 ? TALLY_BY_TOTAL : TALLY_BY_SELF;
	options.by_site = order ? strcmp(order, "site") == 0 : site_weights_suit(profile_description(profile)->kind);
	options.limit = limit;
	return output_finish(&output, top_write(profile, &options, output.stream));
}

static const struct command_option options[] = {
	{ "sort", 0, "self|total|site", "the order; default site for offcpu and wall, else self" },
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
		    "  ebprof top profiles --kind offcpu --where process=nginx --hide-idle\n",
	.notes =
		"Self is the weight of a function's own code; total includes what it calls, with recursion counted once.\n"
		"A stack's site is its innermost frame of the application, past the kernel, the C library and the runtime.\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.run = run_top,
};
