#include "analysis/diff.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

static const struct diff_basis_info bases[] = {
	[DIFF_TOTAL] = { "total", "Comparing absolute totals, as for runs that did the same work.", "" },
	[DIFF_PER_SECOND] = { "per_second", "Comparing absolute weight per second, as for windows of a service.",
			      "/s" },
	[DIFF_PER_WORK] = { "per_work", "Comparing absolute weight per unit of work completed.", "/unit" },
	[DIFF_SHARE] = { "share", "Comparing normalized shares of each side's total, which hides a uniform slowdown.",
			 "" },
	[DIFF_LEVEL] = { "total", "Comparing the memory in use at the end of each side.", "" },
};

const struct diff_basis_info *diff_basis_info(enum diff_basis basis)
{
	return &bases[basis];
}

int diff_describe(const struct profile *const *profiles, size_t count, struct description *ret, struct problem *problem)
{
	struct description common = *profile_description(profiles[0]);

	for (size_t i = 1; i < count; i++) {
		int err = description_combine(&common, i, profile_description(profiles[i]), 1, &common, problem);
		if (err)
			return err;
	}
	/* Counts of samples cannot be compared once the rates are known to differ. */
	for (size_t i = 0, timed = 0; i < count && common.unit == UNIT_SAMPLES; i++) {
		double ns = description_ns_per_weight(profile_description(profiles[i]));
		double earlier_ns = description_ns_per_weight(profile_description(profiles[timed]));
		if (ns > 0 && earlier_ns > 0 && ns != earlier_ns && !common.decimals)
			return problem_set(
				problem, -EINVAL,
				"cannot mix samples of different rates with bare counts; give their rate with --rate");
		timed = ns > 0 ? i : timed;
	}
	*ret = common;
	return 0;
}

/* A command runs for as long as its work takes; anything else was watched for as long as someone chose. */
static bool is_service_window(const struct description *description)
{
	return description->duration_ns && description->target_type[0] &&
	       strcmp(description->target_type, "command") != 0;
}

int diff_choose_basis(const struct profile *const *profiles, size_t count, enum diff_basis requested,
		      enum diff_basis *ret, struct problem *problem)
{
	bool all_windows = true, all_timed = true, any_excerpt = false;

	for (size_t i = 0; i < count && requested != DIFF_PER_WORK && requested != DIFF_SHARE; i++) {
		if (profile_description(profiles[i])->is_level) {
			*ret = DIFF_LEVEL;
			return 0;
		}
	}
	for (size_t i = 0; i < count; i++) {
		all_windows &= is_service_window(profile_description(profiles[i]));
		all_timed &= profile_description(profiles[i])->duration_ns > 0;
		any_excerpt |= profile_description(profiles[i])->is_excerpt;
		if (requested == DIFF_PER_SECOND && !profile_description(profiles[i])->duration_ns)
			return problem_set(
				problem, -EINVAL,
				"cannot compare per second: a bare folded file has no duration; give the seconds with --work BEFORE,AFTER");
		if (requested == DIFF_SHARE && !profile_total(profiles[i]))
			return problem_set(problem, -EINVAL, "cannot compare shares: a profile has no samples");
	}
	*ret = requested ? requested : all_windows || (all_timed && any_excerpt) ? DIFF_PER_SECOND : DIFF_TOTAL;
	return 0;
}

double diff_factor(const struct profile *profile, const struct description *common, enum diff_basis basis, double work)
{
	const struct description *description = profile_description(profile);
	double factor = (double)description_factor(description, common);

	switch (basis) {
	case DIFF_PER_SECOND:
		return factor * (double)NS_PER_SECOND / (double)description->duration_ns;
	case DIFF_PER_WORK:
		return factor / work;
	case DIFF_SHARE:
		return 1 / (double)profile_total(profile);
	default:
		return factor;
	}
}

int diff_prepare(const struct profile *before, const struct profile *after, const struct diff_request *request,
		 struct diff *ret, struct problem *problem)
{
	const struct profile *sides[] = { before, after };
	struct diff_request asked = request ? *request : (struct diff_request){ 0 };
	struct diff diff = { .before = before, .after = after };

	int err = diff_describe(sides, LENGTH(sides), &diff.description, problem);
	if (!err)
		err = diff_choose_basis(sides, LENGTH(sides), asked.basis, &diff.basis_used, problem);
	if (err)
		return err;

	diff.before_factor = diff_factor(before, &diff.description, diff.basis_used, asked.work_before);
	diff.after_factor = diff_factor(after, &diff.description, diff.basis_used, asked.work_after);
	if (diff.basis_used == DIFF_SHARE) {
		diff.after_factor = diff_factor(after, &diff.description, DIFF_TOTAL, 0);
		diff.before_factor *= diff.after_factor * (double)profile_total(after);
	}
	diff.basis = bases[diff.basis_used].sentence;
	diff.suffix = bases[diff.basis_used].suffix;
	*ret = diff;
	return 0;
}

struct quantity diff_format_weight(const struct description *common, enum diff_basis basis, double weight)
{
	struct quantity quantity = description_format_weight(common, weight);
	size_t length = strlen(quantity.text);

	if (basis == DIFF_SHARE)
		snprintf(quantity.text, sizeof(quantity.text), "%.2f%%", 100 * weight);
	else if (weight > 0)
		snprintf(quantity.text + length, sizeof(quantity.text) - length, "%s", bases[basis].suffix);
	return quantity;
}
