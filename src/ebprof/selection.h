/* The options that choose samples, shared by every command that reads profiles. */
#pragma once

#include "ebprof/command.h"
#include "ebprof/naming.h"
#include "profile/merge.h"

extern const struct command_option selection_options[];

struct selection {
	/* KIND_UNKNOWN unless --kind was given: a directory then gives its default, and a file what it holds. */
	enum kind kind;
	const char *sample_type;
	/* What the user says that bare folded counts are. */
	enum unit unit;
	uint32_t rate_hz;
	/* Points into the fields below. */
	struct profile_filter filter;
	ARRAY(struct condition) where;
	ARRAY(const char *) debug_directories;
	struct naming *naming;
	regex_t focus;
	regex_t ignore;
	regex_t idle_in;
	regex_t busy_in;
	regex_t hide_frames;
};

/* Logs what is wrong. Release it in any case. */
int selection_parse(struct selection *selection, const struct invocation *invocation);
void selection_release_cleanup(struct selection *selection);

/* These log what is wrong. `what` names the pattern's place on the command line. */
int selection_compile(const char *what, const char *pattern, regex_t *ret);
int selection_parse_condition(const char *name, const char *text, struct condition *ret);
int selection_parse_period(const struct invocation *invocation, const char *since, const char *until,
			   struct period *period);
int selection_parse_moment(const struct invocation *invocation, const char *name, uint64_t *value_ns);
