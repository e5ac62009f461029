/* A code object's line table. */
#pragma once

#include "base/reader.h"
#include "runtime/python/version.h"

/* instruction is as in struct python_frame_item. 0 if it has no line, or the table does not cover it. */
uint32_t python_lines_find(enum python_line_format format, struct reader table, uint32_t first_line,
			   int32_t instruction);
