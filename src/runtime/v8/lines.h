/* Where a script's lines begin. V8 works that out only when it needs it, so it is read from the source. */
#pragma once

#include "base/array.h"
#include "base/units.h"
#include "runtime/v8/reader.h"

#define V8_MAX_SOURCE_BYTES (32 * MIB)
#define V8_MAX_LINES (512 * 1024UL)
/* Enough for the largest source. */
#define V8_LINES_MAX_READS 1024

struct v8_lines {
	/* Of each line but the first, in characters. */
	ARRAY(uint32_t) starts;
};

/* -ESTALE: the script has moved. -ENOTSUP: its source is too large, or cannot be read. The caller frees the starts. */
int v8_lines_read(struct v8_reader *reader, const struct v8_script_item *script, struct v8_lines *ret);

/* From 0. */
size_t v8_lines_find(const uint32_t *starts, size_t count, uint32_t position);
