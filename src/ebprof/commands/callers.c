#include "render/text/callers.h"

#include "ebprof/input.h"
#include "ebprof/output.h"

#define DEFAULT_LIMIT 15

DEFINE_CLEANUP(regex_t *, regfree)

static int run_callers(const struct invocation *invocation)
{
	const char *const *arguments = invocation->arguments.items;
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	uint64_t limit = DEFAULT_LIMIT;
	regex_t storage;

	if (!output_is_text(invocation))
		return output_refuse_suffix(invocation, ".txt");
	if (invocation_count(invocation, "limit", 0, UINT32_MAX, &limit) ||
	    selection_compile("callers", arguments[0], &storage))
		return STATUS_WRONG_CALL;
	CLEANUP(regfree) regex_t *pattern = &storage;
	if (input_load(invocation->selection, arguments + 1, invocation->arguments.count - 1, INPUT_FLAT, &profile) ||
	    output_open(&output, invocation))
		return STATUS_FAILED;

	int err = callers_write(profile, &(struct callers_options){ pattern, arguments[0], limit }, output.stream);
	if (err != -ESRCH)
		return output_finish(&output, err);
	log_error("no function matches %s; `ebprof top --limit 0` lists them all", arguments[0]);
	return STATUS_FAILED;
}

static const struct command_option options[] = {
	{ "limit", 'n', "N", "show so many functions, callers and callees; default 15, 0 for all" },
	{ "output", 'o', "FILE", "write F.txt" },
	{ 0 },
};

const struct command callers_command = {
	.name = "callers",
	.usage = "REGEX INPUT...",
	.summary = "who calls a function, and whom it calls",
	.examples = "  ebprof callers '^malloc$' profiles --since 1h\n"
		    "  ebprof callers futex_wait profiles --kind offcpu\n",
	.options = options,
	.selects = true,
	.min_arguments = 2,
	.run = run_callers,
};
