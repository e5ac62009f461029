#include <string.h>

#include "analysis/activity/activity.h"
#include "base/text.h"
#include "ebprof/input.h"
#include "ebprof/output.h"
#include "render/text/explanation.h"
#include "render/text/no_match.h"
#include "store/time_reader.h"
#include "store/window.h"

#define JSON_FINDINGS 100
#define LEAST_UNNAMED_SHARE 0.01

struct gatherer {
	struct selection selection;
	struct time_use *use;
	/* The files that were given, as if they were one window. */
	struct window files;
	struct notes notes;
	struct notes advice;
};

static void gatherer_release_cleanup(struct gatherer *gatherer)
{
	time_use_free(gatherer->use);
	window_release(&gatherer->files);
	notes_release(&gatherer->notes);
	notes_release(&gatherer->advice);
}

static int note_window(const struct metadata *metadata, void *context, UNUSED struct problem *problem)
{
	struct gatherer *gatherer = context;

	ARRAY_FOREACH(unnamed, metadata->unnamed)
		if (unnamed->weight_share >= LEAST_UNNAMED_SHARE && unnamed->file && unnamed->advice)
			notes_add(&gatherer->advice, "%s: %s", unnamed->file, unnamed->advice);
	notes_copy(&gatherer->notes, &metadata->notes);
	return 0;
}

static int add_directory(struct gatherer *gatherer, const char *path)
{
	const struct selection *selection = &gatherer->selection;
	CLEANUP(store_free) struct store *store = NULL;
	struct problem problem = { "" };

	if (input_check_labels(selection, path))
		return -EINVAL;
	struct time_selection wanted = { selection->kind, &selection->filter, TIME_READER_MAX_THREADS, note_window,
					 gatherer };
	int err = store_open(path, &store, &problem) ?: store_read_time_use(store, &wanted, gatherer->use, &problem);
	if (err)
		log_error("%s", problem.text);
	return err;
}

static int add_file(struct gatherer *gatherer, const char *path)
{
	struct profile *profile = NULL;
	struct problem problem = { "" };

	int err = input_load(&gatherer->selection, &path, 1, INPUT_MAY_BE_EMPTY, &profile);
	if (err)
		return err;

	const struct description *description = profile_description(profile);
	if (!activity_applies(description->kind) || description_ns_per_weight(description) <= 0) {
		log_error("%s: %s", path,
			  description->kind && description->kind != KIND_CPU
				  ? "does not measure time; give a cpu, offcpu or wall profile"
				  : "does not say what time it measures; add --kind offcpu, or --kind cpu --rate HZ");
		profile_free(profile);
		return -EINVAL;
	}
	struct profile **into = text_ends_with(path, ".running.gz") ? &gatherer->files.running
								    : &gatherer->files.profiles[description->kind];
	err = profile_absorb(into, profile, NULL, &problem);
	if (err)
		log_error("%s: %s", path, problem.text);
	return err;
}

static int gather(struct gatherer *gatherer, const struct invocation *invocation)
{
	int err = time_use_new(&gatherer->use);

	ARRAY_FOREACH(path, invocation->arguments)
		if (!err && (input_is_directory(*path) ? add_directory(gatherer, *path) : add_file(gatherer, *path)))
			return -EINVAL;
	if (!err)
		err = time_use_add(gatherer->use, gatherer->files.profiles, gatherer->files.running);
	if (err == -ENOMEM) {
		log_error("out of memory");
		return err;
	}
	if (gatherer->use->rows.count || gatherer->use->lost_us)
		return 0;
	log_error("%s: %s", invocation->arguments.items[0],
		  gatherer->use->kind ? no_match_explain(&gatherer->selection.filter).text
				      : "holds no cpu, offcpu or wall profile; record one with ebprofd --offcpu");
	return -ENODATA;
}

/* The inputs, and the options that choose among their samples. */
static char *quote_input(const struct invocation *invocation)
{
	char *text = NULL;
	size_t size = 0;
	CLEANUP(fclose) FILE *stream = open_memstream(&text, &size);

	ARRAY_FOREACH(path, invocation->arguments) {
		if (!stream)
			return NULL;
		fputs(path == invocation->arguments.items ? "" : " ", stream);
		text_write_quoted(*path, stream);
	}
	ARRAY_FOREACH(given, invocation->options) {
		const struct command_option *option = selection_options;
		while (option->name && option != given->option)
			option++;
		if (!option->name || !option->value || strcmp(option->name, "kind") == 0)
			continue;
		fprintf(stream, " --%s ", option->name);
		text_write_quoted(given->value, stream);
	}
	fclose(TAKE(stream));
	return text;
}

static void write_advice(const struct notes *advice, FILE *stream)
{
	fputs(notes_count(advice) ? "\nHow to get the missing names:\n" : "\nNo window has advice on missing names.\n",
	      stream);
	for (size_t i = 0; i < notes_count(advice); i++)
		fprintf(stream, "  %s\n", notes_get(advice, i));
}

static int run_explain(const struct invocation *invocation)
{
	CLEANUP(gatherer_release) struct gatherer gatherer = { .selection = *invocation->selection };
	CLEANUP(census_release) struct census census = CENSUS_EMPTY;
	CLEANUP(explanation_release) struct explanation explanation = { 0 };
	CLEANUP(output_release) struct output output = { 0 };
	bool is_json = invocation_value(invocation, "json") || output_is(invocation, ".json");
	uint64_t limit = is_json ? JSON_FINDINGS : EXPLANATION_FINDINGS;

	if (!is_json && !output_is_text(invocation))
		return output_refuse_suffix(invocation, ".txt or .json");
	if (invocation_count(invocation, "limit", 0, UINT32_MAX, &limit))
		return STATUS_WRONG_CALL;
	gatherer.selection.filter.census = &census;
	gatherer.selection.filter.wants_activity = gatherer.selection.filter.drop_time = true;
	if (gather(&gatherer, invocation) || output_open(&output, invocation))
		return STATUS_FAILED;

	CLEANUP(free) char *input = quote_input(invocation);
	struct explanation_options options = { limit, invocation_value(invocation, "evidence"), input,
					       &gatherer.notes };
	int err = explanation_make(&explanation, gatherer.use)
			  ?: (is_json ? explanation_write_json : explanation_write)(&explanation, &options,
										    output.stream);
	if (!err && !is_json && invocation_value(invocation, "advice"))
		write_advice(&gatherer.advice, output.stream);
	return output_finish(&output, err);
}

static const struct command_option options[] = {
	{ "evidence", 0, NULL, "list the idle waits too, and say why each wait is idle or stalled" },
	{ "advice", 0, NULL, "say how to get names for the code that has none" },
	{ "limit", 'n', "N", "show so many findings; default 5, or 100 in JSON; 0 for all" },
	{ "json", 0, NULL, "the same as JSON, with whole stacks" },
	{ "output", 'o', "FILE", "write F.txt or F.json" },
	{ 0 },
};

const struct command explain_command = {
	.name = "explain",
	.usage = "INPUT...",
	.summary = "where the time went and why, as ranked findings",
	.examples = "  ebprof explain profiles --since 10m\n"
		    "  ebprof explain profiles --where unit=postgresql.service --evidence\n",
	.notes = "A thread is running, stalled (held up in the middle of work) or idle (waiting for work).\n"
		 "From a directory it reads every kind that measures time, so it needs no --kind.\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.run = run_explain,
};
