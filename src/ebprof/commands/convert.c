#include "ebprof/convert.h"

#include <inttypes.h>

#include "ebprof/input.h"
#include "ebprof/output.h"
#include "ebprof/trace.h"
#include "format/format.h"
#include "format/pprof.h"
#include "profile/rescale.h"

/* Folded text does not say what it counts, so the user is told where that is not what its readers would assume. */
static int settle_folded_unit(struct profile *profile)
{
	const struct description *description = profile_description(profile);
	bool had_several_rates = description->shortest_period_ns;

	int err = profile_use_highest_rate(profile);
	if (had_several_rates)
		log_warning(
			"the samples were taken at several rates, and are written as samples at the highest, %" PRIu32
			" Hz; read them with --rate %" PRIu32,
			description->rate_hz, description->rate_hz);
	else if (description->unit == UNIT_NANOSECONDS ||
		 (description->unit == UNIT_MICROSECONDS && !description->kind))
		log_info("the counts are %s; read them with --unit %s", unit_name(description->unit),
			 unit_name(description->unit));
	return err;
}

int convert_with(const struct invocation *invocation, convert_loader *load)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(output_release) struct output output = { 0 };
	const struct format *format = format_find(output_is_text(invocation) ? ".folded" : output_path(invocation));

	if (!format)
		return output_refuse_suffix(invocation,
					    load == input_load_arguments
						    ? ".folded, .folded.gz, .pb.gz, .speedscope.json or " TRACE_SUFFIX
						    : ".folded, .folded.gz, .pb.gz or .speedscope.json");
	bool keeps_everything = format->write == pprof_write;
	if (load(invocation, INPUT_MAY_BE_EMPTY | (keeps_everything ? 0 : INPUT_FLAT), &profile) ||
	    output_open(&output, invocation))
		return STATUS_FAILED;

	const struct description *description = profile_description(profile);
	int err = format->write == folded_write ? settle_folded_unit(profile) : 0;
	if (keeps_everything && description->decimals && description_ns_per_weight(description) < 1)
		log_warning("pprof holds only whole numbers, so the counts were rounded; their total is kept");
	return output_finish(&output, err ?: format_write(format, profile, output.stream));
}

static int run_convert(const struct invocation *invocation)
{
	if (output_is(invocation, TRACE_SUFFIX))
		return trace_convert(invocation);
	return convert_with(invocation, input_load_arguments);
}

const struct command convert_command = {
	.name = "convert",
	.usage = "INPUT... [-o F.folded|F.pb.gz|F.speedscope.json|F.trace.json]",
	.summary = "sum, filter and write as folded text, pprof, speedscope or a trace",
	.examples = "  ebprof convert profiles --since 1h > hour.folded\n"
		    "  ebprof convert profiles --where process=redis-server -o redis.pb.gz\n"
		    "  ebprof convert cpu.pb.gz -o cpu.speedscope.json\n"
		    "  ebprof convert profiles --since 14:03:07 --until 14:03:09 -o stall.trace.json\n",
	.options =
		(const struct command_option[]){
			{ "output", 'o', "FILE", "its suffix picks the format; without it, folded text is printed" },
			{ 0 },
		},
	.selects = true,
	.min_arguments = 1,
	.run = run_convert,
};
