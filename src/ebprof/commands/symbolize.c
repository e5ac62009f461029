#include "ebprof/convert.h"
#include "ebprof/input.h"

/* Unlike a report, it names the sum of its inputs at once, and looks for files even without --debug-dir. So --focus,
 * --ignore and the hiding of frames wait until then. */
static int load_named(const struct invocation *invocation, unsigned flags, struct profile **ret)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(naming_free) struct naming *naming = NULL;
	struct selection before = *invocation->selection;
	struct profile_filter after = { .focus = before.filter.focus,
					.ignore = before.filter.ignore,
					.hide_frames = before.filter.hide_frames,
					.is_hidden = before.filter.is_hidden,
					.hidden = before.filter.hidden,
					.flatten = flags & INPUT_FLAT };
	struct problem problem = { "out of memory" };

	before.filter.focus = before.filter.ignore = before.filter.hide_frames = NULL;
	before.filter.hidden = 0;
	before.filter.rename = NULL;
	int err = input_load(&before, invocation->arguments.items, invocation->arguments.count, flags & ~INPUT_FLAT,
			     &profile);
	if (!err && !before.debug_directories.count)
		err = naming_new(NULL, 0, false, &naming);
	if (err)
		return err;

	err = naming_apply(naming ?: before.naming, &profile, &problem)
		      ?: profile_absorb(ret, TAKE(profile), &after, &problem);
	if (err)
		log_error("%s", problem.text);
	else
		naming_report(naming ?: before.naming);
	return err;
}

static int run_symbolize(const struct invocation *invocation)
{
	return convert_with(invocation, load_named);
}

const struct command symbolize_command = {
	.name = "symbolize",
	.usage = "INPUT... [--debug-dir DIR]... [-o F.folded|F.pb.gz|F.speedscope.json]",
	.summary = "name frames later, by build ID, and add their inlines and lines",
	.examples = "  ebprof symbolize profiles --debug-dir build/ > named.folded\n"
		    "  ebprof symbolize cpu.pb.gz --debug-dir debug/ -o named.pb.gz\n"
		    "  DEBUGINFOD_URLS=https://debuginfod.debian.net ebprof symbolize profiles -o named.pb.gz\n",
	.notes = "It also looks in /usr/lib/debug and at each file's own path. INPUT is a profile directory or pprof,\n"
		 "since folded text has no build IDs. With DEBUGINFOD_URLS set, build IDs are sent to those servers.\n",
	.options =
		(const struct command_option[]){
			{ "output", 'o', "FILE", "its suffix picks the format; without it, folded text is printed" },
			{ 0 },
		},
	.selects = true,
	.min_arguments = 1,
	.run = run_symbolize,
};
