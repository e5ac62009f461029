/* The two kinds of line in the text of `perf script`: one that begins a sample, and a frame of its stack.
 *
 *     redis-server  4001/4002 [001]  1765.002021:   250000 cpu-clock:u:
 *                 4005d0 dictFind+0x10 (/usr/bin/redis-server)
 *
 * `perf script -F` can leave out any field, so all but the command and the thread's number are optional. */
#pragma once

#include "base/array.h"
#include "format/lines.h"
#include "profile/frame.h"

/* A span that is not on the line is empty. */
struct perf_heading {
	struct span command;
	struct span pid;
	struct span tid;
	/* Without its last colon. */
	struct span event;
	/* A tracepoint's arguments, or the only frame of a sample that was recorded without -g. */
	struct span rest;
	bool has_time;
	uint64_t time_ns;
	uint64_t period;
};

struct perf_frame {
	uint64_t address;
	struct span symbol;
	struct span module;
};

/* Both take a trimmed line, and return whether it is of their kind. */
bool perf_parse_heading(struct span line, struct perf_heading *ret);
bool perf_parse_frame(struct span line, struct perf_frame *ret);

enum frame_type perf_frame_type(const struct perf_frame *frame);

typedef ARRAY(char) perf_name;

/* Replaces `name` with the frame's, ended by a NUL: without offset and parameters, as stackcollapse-perf.pl has it.
 * Java's perf maps give a function and those inlined into it as "outer->inner". */
int perf_frame_name(const struct perf_frame *frame, perf_name *name);
