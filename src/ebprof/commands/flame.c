#include <string.h>

#include "base/text.h"
#include "ebprof/input.h"
#include "ebprof/picture.h"

static int run_flame(const struct invocation *invocation)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	struct flame_options options;

	if (!picture_is_wanted(invocation) && output_path(invocation) &&
	    strchr(text_base_name(output_path(invocation)), '.'))
		return output_refuse_suffix(invocation, ".svg or .html");
	if (!output_path(invocation) && isatty(STDOUT_FILENO)) {
		log_error("a flame graph is a file; add -o flame.html or -o flame.svg");
		return STATUS_WRONG_CALL;
	}
	if (picture_read_options(invocation, &options))
		return STATUS_WRONG_CALL;

	if (input_load_arguments(invocation, INPUT_FLAT | picture_input_flags(&options), &profile) ||
	    output_open(&output, invocation))
		return STATUS_FAILED;
	return output_finish(&output, flame_write(profile, &options, output.stream));
}

const struct command flame_command = {
	.name = "flame",
	.usage = "INPUT... -o F.svg|F.html",
	.summary = "draw a flame graph, as one file that works offline",
	.examples = "  ebprof flame profiles --since 10m -o cpu.html\n"
		    "  ebprof flame profiles --kind offcpu --where process=redis-server -o waits.svg\n"
		    "  ebprofd -f -- make | ebprof flame - --reverse -o make.html\n",
	.options =
		(const struct command_option[]){
			{ "output", 'o', "FILE", "F.svg, or F.html with a table and callers too; a pipe gets SVG" },
			PICTURE_OPTIONS,
			{ 0 },
		},
	.selects = true,
	.min_arguments = 1,
	.run = run_flame,
};
