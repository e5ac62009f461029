/* Decides whether new runs are slower than base runs by more than the runs differ among themselves. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"
#include "base/intern.h"

#define CHECK_ADVISED_RUNS 5
#define CHECK_DEFAULT_THRESHOLD 0.05
#define CHECK_DEFAULT_MIN_SHARE 0.01
#define CHECK_DEFAULT_FALSE_ALARMS 0.02

struct check_request {
	/* Flat profiles: the base runs, then the new ones. At least one of each. */
	const struct profile *const *runs;
	size_t base_count;
	size_t new_count;
	enum diff_basis basis;
	/* For DIFF_PER_WORK: what each run completed. */
	const double *work;
	/* To matter, a change must be this share of what it was, and min_share of the whole profile. */
	double threshold;
	double min_share;
	/* The accepted chance that unchanged code fails, over all tests together. */
	double false_alarms;
};

enum check_measure {
	CHECK_OVERALL,
	CHECK_SELF,
	CHECK_TOTAL,
};

struct check_finding {
	enum check_measure measure;
	/* NULL for CHECK_OVERALL. */
	const char *function;
	/* Means of the runs, on the check's basis. */
	double base;
	double new;
	/* The standard deviation between runs, as a share of the mean. */
	double spread;
	/* The chance of so clear a change in unchanged code, allowing for the number of tests. */
	double chance;
	bool significant;
	/* It gained only what its caller, or code that is gone, had before. */
	bool moved;
};

struct check {
	struct check_request request;
	struct description description;
	enum diff_basis basis;
	size_t functions_tested;
	struct check_finding overall;
	/* Changes that matter, in either direction, significant or not. Self before total, then by slowdown. */
	ARRAY(struct check_finding) findings;
	bool regression;
	struct intern names;
};

/* `check` starts zeroed; release it in any case. -EINVAL if the runs cannot be compared. */
int check_run(struct check *check, const struct check_request *request, struct problem *problem);
void check_release_cleanup(struct check *check);

int check_write_text(const struct check *check, FILE *stream);
int check_write_json(const struct check *check, FILE *stream);
