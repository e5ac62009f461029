/* The JSON that speedscope opens: one sampled profile, in real units where they are known. */
#pragma once

#include "format/sink.h"
#include "profile/profile.h"

int speedscope_write(const struct profile *profile, struct sink *sink);
