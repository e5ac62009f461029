/* Makes an events file with known contents, for the tests and benchmarks of the pages. It reads lines from its standard
 * input, and writes the file to its standard output. Times are Unix microseconds, and -1 is no context.
 *
 *   C START END CONTENTS SAMPLE_PERIOD STEP THRESHOLD       the coverage
 *   X PID TID <tab> FRAME;FRAME... <tab> KEY=VALUE <tab>...  a context; they are numbered from 0
 *   E TYPE FLAGS START WAKE END CONTEXT QUEUED WAKER WEIGHT  an event */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "events/file.h"

#define MAX_DEPTH 256
#define MAX_NUMBERS 9

static ARRAY(uint32_t) contexts;

static void check(int failed)
{
	if (failed)
		errx(1, "%s", strerror(-failed));
}

static uint32_t context_at(long long number)
{
	return number < 0 ? NO_CONTEXT : contexts.items[number];
}

static void add_context(struct events *events, const char *host, const long long *numbers, char *rest)
{
	uint32_t frames[MAX_DEPTH], id;
	struct label labels[PROFILE_MAX_LABELS];
	struct event_context context;
	size_t depth = 0, count = 0;

	strsep(&rest, "\t");
	for (char *stack = strsep(&rest, "\t"), *frame; (frame = strsep(&stack, ";")) && *frame;)
		check(profile_add_folded_frame(events->profile, frame, strlen(frame), &frames[depth++]));
	for (char *value; (value = strsep(&rest, "\t\n")) && *value; count++) {
		labels[count].key = strsep(&value, "=");
		labels[count].value = value;
	}
	check(events_add_thread(events, host, numbers[0], numbers[1], &context.thread));
	check(profile_add_stack(events->profile, frames, depth, &context.stack));
	check(profile_add_labels(events->profile, labels, count, &context.labels));
	check(events_add_context(events, context, &id));
	check(ARRAY_PUSH(contexts, id));
}

static void add_line(struct events *events, const char *host, char *line)
{
	long long numbers[MAX_NUMBERS];
	char *rest = line + 1;

	for (size_t i = 0; i < MAX_NUMBERS; i++)
		numbers[i] = *rest == ' ' ? strtoll(rest, &rest, 10) : 0;
	if (line[0] == 'X')
		add_context(events, host, numbers, rest);
	else if (line[0] == 'C')
		check(ARRAY_PUSH(events->coverage, (struct event_coverage){ .start_ns = numbers[0] * NS_PER_US,
									    .end_ns = numbers[1] * NS_PER_US,
									    .contents = numbers[2],
									    .sample_period_ns = numbers[3] * NS_PER_US,
									    .step_ns = numbers[4] * NS_PER_US,
									    .threshold_ns = numbers[5] * NS_PER_US }));
	else
		check(ARRAY_PUSH(events->list,
				 (struct event){ .type = numbers[0],
						 .flags = numbers[1],
						 .start_ns = numbers[2] * NS_PER_US,
						 .wake_ns = numbers[3] * NS_PER_US,
						 .end_ns = numbers[4] * NS_PER_US,
						 .thread = events->contexts.items[context_at(numbers[5])].thread,
						 .context = context_at(numbers[5]),
						 .queued = context_at(numbers[6]),
						 .waker = context_at(numbers[7]),
						 .weight = numbers[8] }));
}

int main(int argc, char **argv)
{
	CLEANUP(events_free) struct events *events = NULL;
	CLEANUP(event_file_release) struct event_file file = { 0 };
	CLEANUP(free) char *line = NULL;
	size_t size = 0;

	if (argc != 2)
		errx(2, "usage: write_events HOST <LINES >FILE");
	check(events_new(&events));
	while (getline(&line, &size, stdin) > 0)
		add_line(events, argv[1], line);
	check(events_finish(events));
	check(event_file_encode(events, &file));
	return fwrite(file.bytes, 1, file.size, stdout) != file.size || fflush(stdout);
}
