/* Options while they are being read: which were given, and where. */
#pragma once

#include "options/table.h"

enum option_source {
	SOURCE_DEFAULT,
	SOURCE_CONFIG,
	SOURCE_FLAG,
};

struct choices {
	struct options *options;
	enum option_source sources[OPTION_MAX_ROWS];
	struct {
		const char *name;
		enum option_source source;
	} answers[GROUP_COUNT];
};

/* Every flag must be applied before the first config entry. value is NULL where none was written. */
int choices_apply(struct choices *choices, enum option_source source, const struct option_row *row, const char *value,
		  struct problem *problem);
int choices_apply_command(struct choices *choices, char *const *command, struct problem *problem);

/* A config_handler, whose context is the choices. */
int choices_apply_entry(void *choices, const char *key, const char *value, struct problem *problem);

/* Fills in the defaults that depend on other options, refuses what cannot work and warns of what is unwise. */
int choices_finish(struct choices *choices, struct problem *problem);

int options_new(struct options **ret);
int options_warn(struct options *options, const char *format, ...) PRINTF(2);
