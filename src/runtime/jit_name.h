/* A perf map's name for some code, as a person would write it. The tiers and copies of one function get one name. */
#pragma once

#include "runtime/name.h"

/* A name in no known form stays as it is. There is no line: a map has only the function's first. */
void jit_name_tidy(const char *written, struct runtime_name *ret);
