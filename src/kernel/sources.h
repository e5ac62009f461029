/* The sources of weighted stacks. One that is not wanted loads none of its programs. */
#pragma once

#include "abi/controls.h"
#include "kernel/perf_event.h"

#define MAX_SOURCE_EVENTS 3

struct source_event {
	const char *program;
	/* Without a name, it is the one that the user chose for this source. */
	struct perf_event_choice choice;
};

struct source_info {
	/* The kind to which its weight goes first, and whose `taken` the kernel counts. */
	enum kind kind;
	/* How the names of its programs begin. Those on tracepoints are attached with no more said. */
	const char *program_prefix;
	enum scratch_slot scratch;
	/* The least that one stack stands for. */
	uint64_t least_step;
	struct source_event events[MAX_SOURCE_EVENTS];
};

const struct source_info *source_info(enum stack_source source);
