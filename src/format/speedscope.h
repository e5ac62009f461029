/* The JSON that speedscope opens: one sampled profile, in real units where they are known. */
#pragma once

#include "format/sink.h"
#include "profile/profile.h"

/* Holds the description, for which speedscope has no place. */
#define SPEEDSCOPE_OWN_KEY "ebprofd"

int speedscope_write(const struct profile *profile, struct sink *sink);
