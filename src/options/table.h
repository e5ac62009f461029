/* Every option, once: flags, config keys and --help are all read from this table. */
#pragma once

#include "cli/arguments.h"
#include "options/options.h"

#define OPTION_MAX_ROWS 96

enum option_section {
	SECTION_KINDS,
	SECTION_TARGETS,
	SECTION_SAMPLING,
	SECTION_OUTPUT,
	SECTION_STACKS,
	SECTION_TUNING,
	SECTION_OTHER,
	SECTION_COUNT,
};

/* Options that answer one question. Only kinds add up; in every group, a flag hides the config file's answer. */
enum option_group {
	GROUP_NONE,
	GROUP_KINDS,
	GROUP_TARGET,
	GROUP_THREADS,
	GROUP_RATE,
	GROUP_OUTPUT,
	GROUP_STACKS,
	GROUP_COUNT,
};

/* What must be on for an option to have any effect. */
enum option_needs {
	NEEDS_NOTHING,
	NEEDS_FILES,
	NEEDS_WAITS,
	NEEDS_SAMPLES,
};

struct option_row;

/* Returns -EINVAL with what is wrong with the value, or -ENOMEM. The caller adds which option it was. */
typedef int option_setter(struct options *options, const struct option_row *row, const char *value,
			  struct problem *problem);

struct option_row {
	const char *name;
	const char *letters;
	const char *value_name; /* NULL for a switch, which needs no value */
	const char *help;
	enum option_section section;
	option_setter *set;
	size_t offset;
	uint64_t min, max;
	const char *const *choices;
	int constant; /* the target or action that it selects */
	enum option_group group;
	enum option_needs needs;
	bool repeats;
	bool flag_only;
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;
extern const struct syntax option_syntax;

const struct option_row *option_by_name(const char *name);

/* The name of the option that was probably meant, or NULL. */
const char *option_suggest(const char *typed);

bool option_means_off(const char *value);

option_setter option_set_switch, option_set_action, option_set_number, option_set_rate, option_set_duration,
	option_set_microseconds, option_set_size, option_set_ring_size, option_set_percent, option_set_choice,
	option_set_path, option_add_path, option_set_alloc, option_set_event, option_add_ids, option_set_named_target,
	option_add_states, option_add_groups;
