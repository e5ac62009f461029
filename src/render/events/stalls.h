/* The result of `ebprof stalls`, for people and as JSON. */
#pragma once

#include <stdio.h>

#include "analysis/events/stalls.h"

/* `directory` goes into the command that is suggested next. */
int stalls_write(struct stalls *stalls, const char *directory, FILE *stream);
int stalls_write_json(struct stalls *stalls, FILE *stream);
