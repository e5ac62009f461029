/* Messages on stderr, one line each, after the program's name. Safe from any thread.
 * Control characters become '?', since a message may quote a name from a process or a file. */
#pragma once

#include <errno.h>

#include "base/cleanup.h"

enum log_level {
	LOG_LEVEL_ERROR,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

extern enum log_level log_level;

void log_at(enum log_level level, const char *format, ...) PRINTF(2);

#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)

/* Library code fills one in where an errno cannot tell the cause; the top of the program logs it. */
struct problem {
	char text[512];
};

/* The user asked for something that makes no sense, where -EINVAL could as well be a refusal by the kernel. */
#define WRONG_CALL (-EBADRQC)

/* Returns err, so that `return problem_set(problem, -EINVAL, ...)` reads as one step. problem may be NULL. */
int problem_set(struct problem *problem, int err, const char *format, ...) PRINTF(3);
