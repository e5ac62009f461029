/* A perf map's name for some code, as a person would write it. The tiers and copies of one function get one name. */
#pragma once

#include <stdint.h>

#include "runtime/perf_map.h"

#define JIT_NAME_PYTHON_PREFIX "py::"

struct jit_name {
	char function[PERF_MAP_MAX_LINE_BYTES + sizeof("<anonymous> ()")];
	char file[PERF_MAP_MAX_LINE_BYTES + 1]; /* empty if the map has none */
	uint32_t line;                          /* where the function starts, or 0 */
};

/* A name in no known form stays as it is. */
void jit_name_tidy(const char *written, struct jit_name *ret);
