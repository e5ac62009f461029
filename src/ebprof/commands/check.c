#include "analysis/check.h"

#include <string.h>

#include "ebprof/basis.h"
#include "ebprof/input.h"
#include "ebprof/output.h"

/* A gate must tell a regression from its own failure. */
enum {
	STATUS_REGRESSION = 1,
	STATUS_ERROR = 2,
};

#define MAX_THRESHOLD_PERCENT 10000
#define MAX_FALSE_ALARMS_PERCENT 50

struct runs {
	/* The base runs, then the new ones. */
	ARRAY(const char *) paths;
	size_t base_count;
	ARRAY(struct profile *) profiles;
};

static void runs_release_cleanup(struct runs *runs)
{
	ARRAY_FOREACH(profile, runs->profiles)
		profile_free(*profile);
	free(runs->profiles.items);
	free(runs->paths.items);
}

static bool names_a_side(const struct given_option *given)
{
	return strcmp(given->option->name, "base") == 0 || strcmp(given->option->name, "new") == 0;
}

/* A flag's value, and the arguments up to the next --base or --new, as a shell makes them of "--base old*". */
static int collect_side(const struct invocation *invocation, const char *side, struct runs *runs)
{
	const struct given_option *end = invocation->options.items + invocation->options.count;

	ARRAY_FOREACH(given, invocation->options) {
		if (strcmp(given->option->name, side) != 0)
			continue;
		const struct given_option *next = given + 1;
		while (next < end && !names_a_side(next))
			next++;
		if (ARRAY_PUSH(runs->paths, given->value))
			return -ENOMEM;
		for (size_t i = given->position; i < (next < end ? next->position : invocation->arguments.count); i++)
			if (ARRAY_PUSH(runs->paths, invocation->arguments.items[i]))
				return -ENOMEM;
	}
	return 0;
}

static int collect_runs(const struct invocation *invocation, struct runs *runs)
{
	size_t flags = 0;

	ARRAY_FOREACH(given, invocation->options)
		flags += names_a_side(given);
	int err = collect_side(invocation, "base", runs);
	runs->base_count = runs->paths.count;
	if (err || collect_side(invocation, "new", runs) || ARRAY_RESERVE(runs->profiles, runs->paths.count)) {
		log_error("out of memory");
		return -ENOMEM;
	}
	if (runs->base_count && runs->paths.count > runs->base_count &&
	    runs->paths.count == flags + invocation->arguments.count)
		return 0;
	log_error("check needs runs on both sides, each after its flag: --base INPUT... --new INPUT...");
	return -EINVAL;
}

static void warn_of_weak_evidence(const struct runs *runs)
{
	size_t new_count = runs->paths.count - runs->base_count;

	if (MIN(runs->base_count, new_count) < CHECK_ADVISED_RUNS)
		log_warning(
			"only %zu base and %zu new runs; with fewer than %d a side their variance is poorly known, and a regression may be missed",
			runs->base_count, new_count, CHECK_ADVISED_RUNS);
	for (size_t run = 1; run < runs->paths.count; run++) {
		for (size_t earlier = run < runs->base_count ? 0 : runs->base_count; earlier < run; earlier++) {
			if (strcmp(runs->paths.items[earlier], runs->paths.items[run]) == 0) {
				log_warning("%s is given twice, which makes the runs look steadier than they are",
					    runs->paths.items[run]);
				return;
			}
		}
	}
}

static int load_runs(const struct invocation *invocation, struct runs *runs)
{
	ARRAY_FOREACH(path, runs->paths) {
		int err = input_load(invocation->selection, path, 1, INPUT_FLAT,
				     &runs->profiles.items[runs->profiles.count]);
		if (err)
			return err;
		runs->profiles.count++;
	}
	return 0;
}

static int parse_limits(const struct invocation *invocation, struct check_request *request)
{
	request->threshold = CHECK_DEFAULT_THRESHOLD;
	request->min_share = CHECK_DEFAULT_MIN_SHARE;
	request->false_alarms = CHECK_DEFAULT_FALSE_ALARMS;
	if (invocation_percent(invocation, "threshold", MAX_THRESHOLD_PERCENT, &request->threshold) ||
	    invocation_percent(invocation, "min-share", 100, &request->min_share))
		return -EINVAL;
	return invocation_percent(invocation, "false-alarms", MAX_FALSE_ALARMS_PERCENT, &request->false_alarms);
}

static int run_check(const struct invocation *invocation)
{
	CLEANUP(runs_release) struct runs runs = { 0 };
	CLEANUP(check_release) struct check check = { 0 };
	CLEANUP(output_release) struct output output = { 0 };
	bool json = invocation_value(invocation, "json") || output_is(invocation, ".json");
	struct check_request request = { 0 };
	struct problem problem;

	if (!json && !output_is_text(invocation))
		return output_refuse_suffix(invocation, ".txt or .json");
	if (collect_runs(invocation, &runs) || parse_limits(invocation, &request))
		return STATUS_ERROR;

	CLEANUP(free) double *work = calloc(runs.paths.count, sizeof(*work));
	request.runs = (const struct profile *const *)runs.profiles.items;
	request.base_count = runs.base_count;
	request.new_count = runs.paths.count - runs.base_count;
	request.work = work;
	if (!work || basis_parse(invocation, request.base_count, request.new_count, &request.basis, work) ||
	    load_runs(invocation, &runs))
		return STATUS_ERROR;
	if (check_run(&check, &request, &problem)) {
		log_error("%s", problem.text);
		return STATUS_ERROR;
	}

	warn_of_weak_evidence(&runs);
	basis_warn(request.runs, runs.paths.count, request.basis, check.basis);
	if (output_open(&output, invocation) ||
	    output_finish(&output, (json ? check_write_json : check_write_text)(&check, output.stream)))
		return STATUS_ERROR;
	return check.regression ? STATUS_REGRESSION : STATUS_DONE;
}

static const struct command_option options[] = {
	{ "base", 0, "INPUT...", "runs of the old code; each INPUT is one run, and the flag may repeat" },
	{ "new", 0, "INPUT...", "runs of the new code" },
	{ "threshold", 0, "PERCENT", "the least slowdown of a function, or of the whole, that counts; default 5" },
	{ "min-share", 0, "PERCENT", "the least slowdown that counts, as a share of the whole profile; default 1" },
	{ "false-alarms", 0, "PERCENT", "how often unchanged code may fail; default 2" },
	BASIS_OPTIONS,
	{ "json", 0, NULL, "print the result as JSON" },
	{ "output", 'o', "FILE", "write F.txt or F.json" },
	{ 0 },
};

const struct command check_command = {
	.name = "check",
	.usage = "--base INPUT... --new INPUT...",
	.summary = "a regression gate over several runs a side",
	.examples = "  ebprof check --base old/*.folded --new new/*.folded\n"
		    "  ebprof check --base a1 --base a2 --new b1 --new b2 --threshold 10 --json\n",
	.notes = "Give five runs a side or more, recorded in turns. --work also takes one number for each run.\n"
		 "Exit status: 0 no regression, 1 regression, 2 error.\n",
	.options = options,
	.selects = true,
	.run = run_check,
};
