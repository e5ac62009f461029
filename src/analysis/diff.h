/* Puts two profiles on one footing, so that their weights can be compared. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum diff_basis {
	/* Per second if all are windows of a service, or one is cut out of a longer run; else totals. */
	DIFF_AUTOMATIC,
	DIFF_TOTAL,
	DIFF_PER_SECOND,
	DIFF_PER_WORK,
	DIFF_SHARE,
	/* What totals and rates become for a level, which does not grow with the time recorded. */
	DIFF_LEVEL,
};

/* A zeroed one is automatic. */
struct diff_request {
	enum diff_basis basis;
	/* For DIFF_PER_WORK: what each side completed. */
	double work_before;
	double work_after;
};

struct diff {
	/* Flat, and the caller's. */
	const struct profile *before;
	const struct profile *after;
	/* A side's weights times its factor are in the unit of `description`. For shares, `before` is scaled to the
	 * total of `after`. */
	double before_factor;
	double after_factor;
	/* Of both sides together. For a caption, each side's own says more. */
	struct description description;
	enum diff_basis basis_used;
	/* One sentence: what was compared, and why. */
	const char *basis;
	/* Follows a weight: "", "/s" or "/unit". */
	const char *suffix;
};

/* -EINVAL if the two measure different things, or lack what the basis needs. request may be NULL. */
int diff_prepare(const struct profile *before, const struct profile *after, const struct diff_request *request,
		 struct diff *ret, struct problem *problem);

/* The steps of diff_prepare(), for any number of profiles. */
int diff_describe(const struct profile *const *profiles, size_t count, struct description *ret,
		  struct problem *problem);
int diff_choose_basis(const struct profile *const *profiles, size_t count, enum diff_basis requested,
		      enum diff_basis *ret, struct problem *problem);
/* For DIFF_SHARE, it makes the total 1. */
double diff_factor(const struct profile *profile, const struct description *common, enum diff_basis basis, double work);

struct diff_basis_info {
	/* For JSON. */
	const char *name;
	const char *sentence;
	const char *suffix;
};

const struct diff_basis_info *diff_basis_info(enum diff_basis basis);

/* A weight on that basis: "12.5 ms/s", or a share of 0 to 1 as "12.5%". */
struct quantity diff_format_weight(const struct description *common, enum diff_basis basis, double weight);

/* "+12.5%", "new" or "gone". */
struct quantity diff_format_ratio(double before, double after);

/* The functions that changed most, as a table. A limit of 0 shows all. */
int diff_write_table(const struct diff *diff, size_t limit, FILE *stream);
