/* Ownership through scope, and the few macros that every folder needs. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Calls FUNCTION on the variable when it leaves scope. FUNCTION needs a DEFINE_CLEANUP. */
#define CLEANUP(function) __attribute__((cleanup(function##_cleanup)))

#define DEFINE_CLEANUP(type, function)                                                                                 \
	static inline void function##_cleanup(type *variable)                                                          \
	{                                                                                                              \
		if (*variable)                                                                                         \
			function(*variable);                                                                           \
	}

/* Passes ownership on: yields the value and leaves nothing to clean up. */
#define TAKE_OR(variable, empty)                                                                                       \
	({                                                                                                             \
		__typeof__(variable) taken_ = (variable);                                                              \
		(variable) = (empty);                                                                                  \
		taken_;                                                                                                \
	})
#define TAKE(pointer) TAKE_OR(pointer, NULL)
#define TAKE_FD(fd) TAKE_OR(fd, -1)

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Unlike those of <sys/param.h>, these evaluate each argument once. */
#define CHOOSE_AS(a, relation, b, id)                                                                                  \
	({                                                                                                             \
		__typeof__(1 ? (a) : (b)) left_##id = (a), right_##id = (b);                                           \
		left_##id relation right_##id ? left_##id : right_##id;                                                \
	})
#define CHOOSE(a, relation, b, id) CHOOSE_AS(a, relation, b, id)
#undef MIN
#undef MAX
#define MIN(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX(a, b) CHOOSE(a, >, b, __COUNTER__)

static inline void free_cleanup(void *variable)
{
	free(*(void **)variable);
}

static inline void close_cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)
