/* `ebprof convert DIR -o F.trace.json`. */
#pragma once

#include "ebprof/command.h"

#define TRACE_SUFFIX ".trace.json"

/* Returns the exit status. */
int trace_convert(const struct invocation *invocation);
