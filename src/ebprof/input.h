/* Turns INPUT arguments into one profile. Errors and warnings are logged here. */
#pragma once

#include "ebprof/selection.h"

enum input_flags {
	/* Flat and without times, as reports and pictures need it. */
	INPUT_FLAT = 1 << 0,
	/* A result without samples gets a warning instead of an error. */
	INPUT_MAY_BE_EMPTY = 1 << 1,
	/* With INPUT_FLAT: the kinds that are ranked by site still keep their labels and files, and get activities. */
	INPUT_KEEP_SITES = 1 << 2,
	/* With INPUT_FLAT: the kinds that measure waits keep the labels `activity` and `reason`. */
	INPUT_KEEP_VERDICTS = 1 << 3,
};

/* The sum of what the selection keeps. */
int input_load(const struct selection *selection, const char *const *paths, size_t count, unsigned flags,
	       struct profile **ret);

/* The same, of all of a command's arguments. */
int input_load_arguments(const struct invocation *invocation, unsigned flags, struct profile **ret);

/* Refuses a --where or --group-by label that no window of a directory can have. input_load() does so itself. */
int input_check_labels(const struct selection *selection, const char *directory);

bool input_is_directory(const char *path);
