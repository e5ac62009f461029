#include "ebprofd/status.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

#define TEXT_BYTES 256
#define ERASE_LINE "\r\033[K"

void status_announce(const struct recorder *recorder)
{
	const struct options *options = recorder->options;
	bool is_sampled = options->kinds[KIND_CPU] || options->kinds[KIND_WALL] || options->event;
	char kinds[TEXT_BYTES] = "", rate[TEXT_BYTES] = "", until[TEXT_BYTES] = "";

	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (options->kinds[kind])
			snprintf(kinds + strlen(kinds), sizeof(kinds) - strlen(kinds), "%s%s", *kinds ? ", " : "",
				 kind_info(kind)->name);
	if (is_sampled && !options->period)
		snprintf(rate, sizeof(rate), " at %" PRIu64 " Hz", options->rate_hz);
	if (options->duration_ns)
		snprintf(until, sizeof(until), " for %s", units_duration(options->duration_ns).text);

	bool is_host = options->target == OPTIONS_TARGET_HOST;
	log_info("profiling %s %.200s%s (%s%s)%s%s%s%s", is_host ? "the whole" : options_target_names[options->target],
		 is_host ? "host" : options->target_value,
		 recorder->plan.programs.settings.children ? " and descendants" : "", kinds, rate, until,
		 options->to_stdout ? "" : " into ", options->to_stdout ? "" : options->directory,
		 isatty(STDERR_FILENO) ? "; Ctrl-C ends it" : "");
}

void status_show(const struct recorder *recorder, uint64_t start_ns, uint64_t end_ns)
{
	const struct tally *tally = &recorder->governor.tally;
	uint64_t now_ns = clock_monotonic_ns(), stacks = 0;
	double lost_share = 0;

	/* A command has the terminal to itself. */
	if (!isatty(STDERR_FILENO) || recorder->options->target == OPTIONS_TARGET_COMMAND)
		return;
	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++) {
		double lost = (double)(tally->lost[source][LOSS_RING_FULL] + tally->lost[source][LOSS_HOOK_MISSED]);
		stacks += tally->stacks[source];
		if (tally->taken[source])
			lost_share = MAX(lost_share, lost / (double)tally->taken[source]);
	}

	uint64_t shown_ns = end_ns ? end_ns - MIN(now_ns, end_ns) + NS_PER_SECOND - 1 : now_ns - start_ns;
	fprintf(stderr, ERASE_LINE "%" PRIu64 " s %s, %" PRIu64 " samples, %.1f%% lost", shown_ns / NS_PER_SECOND,
		end_ns ? "left" : "so far", stacks, 100 * lost_share);
	fflush(stderr);
}

void status_erase(void)
{
	if (isatty(STDERR_FILENO))
		fputs(ERASE_LINE, stderr);
}
