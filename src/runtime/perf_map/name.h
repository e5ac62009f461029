/* A perf map's name for some code, as a person would write it. The tiers and copies of one function get one name. */
#pragma once

#include <stdint.h>

#define JIT_NAME_BYTES 2100

struct jit_name {
	char function[JIT_NAME_BYTES]; /* such as "bake (hot.js)"; not yet made printable */
	char file[JIT_NAME_BYTES];     /* empty if it is not known */
};

/* A name in no known form stays as it is. There is no line: a map has only the function's first. */
void jit_name_tidy(const char *written, struct jit_name *ret);

/* The function and the path may be empty, and the function's first line 0 if it is not known. */
void jit_name_of_javascript(const char *function, const char *path, uint32_t line, char ret[JIT_NAME_BYTES]);
