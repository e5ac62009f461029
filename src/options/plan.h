/* How the options are carried out on this host: which hooks, and how large the maps and caches. */
#pragma once

#include "base/notes.h"
#include "kernel/programs.h"
#include "options/options.h"
#include "profile/description.h"

struct plan {
	struct programs_plan programs;
	/* The least step of each source, and how many of its stacks a second may be taken before that grows. */
	uint64_t least_steps[SOURCE_WEIGHTED];
	uint64_t stack_budget;
	size_t unwinders;
	size_t max_queued_bytes;
	size_t max_window_bytes;
	/* Of the targets' files. Past this, those unused longest are closed. */
	size_t max_open_files;
	/* These three are 0 for their modules' defaults. */
	size_t max_waiting_bytes;
	size_t max_rule_bytes;
	size_t max_dwarf_bytes;
	size_t max_parser_bytes;
	size_t max_parsers;
	size_t max_runtime_bytes;
	/* What the user must know of these choices. */
	struct notes notes;
};

/* May give WRONG_CALL. */
int plan_make(const struct options *options, const struct features *features, struct plan *ret,
	      struct problem *problem);

void plan_release(struct plan *plan);

static inline void plan_release_cleanup(struct plan *plan)
{
	plan_release(plan);
}

const char *plan_resume_hook_name(enum resume_hook hook);
