/* Jansson, with ownership through scope. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(json_t *, json_decref)

/* 0 unless the value is a whole number of 0 or more. */
static inline uint64_t json_count(const json_t *value)
{
	return MAX(json_integer_value(value), 0);
}
