/* Profiles in JSON: speedscope's format, and the .cpuprofile of Node and Chrome. */
#pragma once

#include "base/json.h"
#include "format/reader.h"

#define JSON_PROFILE_MAX_BYTES (256 * MIB)
/* The whole tree is held in memory, at 40 to 250 bytes for each value. */
#define JSON_PROFILE_MAX_VALUES 10000000
/* A few bytes can stand for a deep stack again and again, so the size of a file does not bound the work. */
#define JSON_PROFILE_MAX_FRAMES 100000000

bool json_profile_recognize(struct byte_view head);
int json_profile_read(struct byte_stream *input, struct format_result *result, struct problem *problem);

/* The readers behind json_profile_read(). They fill an empty profile, and return -E2BIG past a limit on frames. */
int speedscope_read(const json_t *root, struct profile *profile, struct problem *problem);
int cpuprofile_read(const json_t *root, struct profile *profile, struct problem *problem);

/* Rounds. -EDOM if the number is negative, -EOVERFLOW if it is too large. */
int json_profile_weight(double number, uint64_t *ret);
