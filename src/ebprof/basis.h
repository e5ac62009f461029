/* The options that diff and check share: on what footing two sides are compared. */
#pragma once

#include "analysis/diff.h"
#include "ebprof/command.h"

/* clang-format off */
#define BASIS_OPTIONS \
	{ "work", 0, "BEFORE,AFTER", "divide by the work that each side completed, such as requests" }, \
	{ "normalize", 0, NULL, "compare shares instead of absolute weight" }, \
	{ "per-second", 0, NULL, "divide by the time recorded; the default for windows of a service" }, \
	{ "total", 0, NULL, "compare totals; the default for -- COMMAND runs and bare folded files" }
/* clang-format on */

/* `work` has a place for each run, the earlier side's first. --work gives one number a side, or one a run.
 * Logs what is wrong. */
int basis_parse(const struct invocation *invocation, size_t before_count, size_t after_count, enum diff_basis *ret,
		double *work);

/* Warns where totals were chosen for runs that may only differ in how long they were watched. */
void basis_warn(const struct profile *const *runs, size_t count, enum diff_basis requested, enum diff_basis used);
