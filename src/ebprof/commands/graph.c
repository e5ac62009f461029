#include "render/text/graph.h"

#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "ebprof/input.h"
#include "ebprof/output.h"

#define DEFAULT_MIN_SHARE 0.005
#define DEFAULT_LIMIT 60

DEFINE_CLEANUP(posix_spawn_file_actions_t *, posix_spawn_file_actions_destroy)

static int run_dot(int input_fd, int output_fd, int *ret_status)
{
	char *arguments[] = { "dot", "-Tsvg", NULL };
	posix_spawn_file_actions_t storage;
	pid_t child = 0;

	int err = posix_spawn_file_actions_init(&storage);
	if (err)
		return -err;
	CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t *actions = &storage;
	err = posix_spawn_file_actions_adddup2(actions, input_fd, STDIN_FILENO);
	if (!err)
		err = posix_spawn_file_actions_adddup2(actions, output_fd, STDOUT_FILENO);
	if (!err)
		err = posix_spawnp(&child, arguments[0], actions, NULL, arguments, environ);
	if (err)
		return -err;
	return TEMP_FAILURE_RETRY(waitpid(child, ret_status, 0)) < 0 ? -errno : 0;
}

static int draw_svg(const struct profile *profile, const struct graph_options *options, struct output *output)
{
	CLEANUP(close) int fd = memfd_create("graph.dot", MFD_CLOEXEC);
	CLEANUP(fclose) FILE *dot = fd < 0 ? NULL : fdopen(fd, "w+");
	int status = 0;

	if (!dot)
		return output_finish(output, -errno);
	fd = -1;
	int err = graph_write(profile, options, dot);
	if (err || fseek(dot, 0, SEEK_SET))
		return output_finish(output, err ? err : -errno);

	err = run_dot(fileno(dot), fileno(output->stream), &status);
	if (!err && !status)
		return output_finish(output, 0);
	if (err)
		log_error("cannot draw SVG: Graphviz's dot cannot be run (%s); install graphviz, or write -o F.dot",
			  strerror(-err));
	else
		log_error("cannot draw SVG: Graphviz's dot failed; try a smaller --limit, or write -o F.dot");
	return STATUS_FAILED;
}

static int run_graph(const struct invocation *invocation)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	struct graph_options options = { .min_share = DEFAULT_MIN_SHARE };
	bool svg = output_is(invocation, ".svg");
	uint64_t limit = DEFAULT_LIMIT;

	if (!svg && !output_is_text(invocation) && !output_is(invocation, ".dot") && !output_is(invocation, ".gv"))
		return output_refuse_suffix(invocation, ".dot or .svg");
	if (invocation_percent(invocation, "min-share", 100, &options.min_share) ||
	    invocation_count(invocation, "limit", 0, UINT32_MAX, &limit))
		return STATUS_WRONG_CALL;
	if (input_load_arguments(invocation, INPUT_FLAT, &profile) || output_open(&output, invocation))
		return STATUS_FAILED;

	options.max_functions = limit;
	return svg ? draw_svg(profile, &options, &output)
		   : output_finish(&output, graph_write(profile, &options, output.stream));
}

static const struct command_option options[] = {
	{ "output", 'o', "FILE", "write F.dot, or F.svg through Graphviz; without it, DOT is printed" },
	{ "limit", 'n', "N", "draw so many functions; default 60, 0 for all" },
	{ "min-share", 0, "PERCENT", "leave out functions with a smaller total; default 0.5" },
	{ 0 },
};

const struct command graph_command = {
	.name = "graph",
	.usage = "INPUT... [-o F.dot|F.svg]",
	.summary = "the call graph, with the hot path marked",
	.examples = "  ebprof graph cpu.folded -o calls.svg\n"
		    "  ebprof graph profiles --focus malloc | dot -Tpng > malloc.png\n",
	.options = options,
	.selects = true,
	.min_arguments = 1,
	.run = run_graph,
};
