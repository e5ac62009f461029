/* In V8 13.6, which Node 24 has, the middle tier keeps no positions. What it inlined at a call is known only from how
 * it would rebuild the interpreter's frames there. These tables change with every release. */
#pragma once

#include "base/reader.h"

#define V8_MAGLEV_MAX_FRAMES 32

/* The number of the exit for the call that returns to this offset in the code, or -1. */
int64_t v8_maglev_find_exit(struct reader safepoints, uint64_t offset);

/* Indexes in the code's two arrays of literals. */
struct v8_maglev_frame {
	uint32_t function;
	uint32_t bytecode;
};

/* The outermost first. Returns how many, or 0 if the translation at that position is damaged. */
size_t v8_maglev_read_frames(struct reader translations, uint64_t position,
			     struct v8_maglev_frame ret[V8_MAGLEV_MAX_FRAMES]);
