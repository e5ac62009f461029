#include <math.h>
#include <string.h>

#include "analysis/diff.h"
#include "analysis/function_weights.h"
#include "render/text/sheet.h"

/* Two sides scaled by different factors are never exactly equal. */
#define ROUNDING_SHARE 1e-12
#define NOISE_DEVIATIONS 1.96

struct change {
	double before;
	double after;
};

struct changed_function {
	const char *name;
	struct change self;
	struct change total;
	bool within_noise;
};

static double difference(struct change change)
{
	return fabs(change.after - change.before) <= ROUNDING_SHARE * change.before ? 0 : change.after - change.before;
}

static int compare_changes(const void *left_pointer, const void *right_pointer)
{
	const struct changed_function *left = left_pointer, *right = right_pointer;
	double by_self = fabs(difference(right->self)) - fabs(difference(left->self));
	double by_total = fabs(difference(right->total)) - fabs(difference(left->total));
	double order = by_self ? by_self : by_total;

	return order ? (order > 0) - (order < 0) : strcmp(left->name, right->name);
}

static struct change scale(const struct diff *diff, uint64_t before, uint64_t after)
{
	double whole = diff->basis_used == DIFF_SHARE ? (double)profile_total(diff->after) * diff->after_factor : 1;
	return (struct change){ (double)before * diff->before_factor / whole,
				(double)after * diff->after_factor / whole };
}

static bool is_within_noise(const struct diff *diff, uint64_t before, uint64_t after)
{
	double before_error = sqrt((double)before) * diff->before_factor,
	       after_error = sqrt((double)after) * diff->after_factor;

	return profile_description(diff->before)->unit == UNIT_SAMPLES &&
	       profile_description(diff->after)->unit == UNIT_SAMPLES &&
	       fabs((double)after * diff->after_factor - (double)before * diff->before_factor) <
		       NOISE_DEVIATIONS * hypot(before_error, after_error);
}

static struct quantity format_difference(const struct diff *diff, struct change change)
{
	double amount = difference(change);
	return sheet_cell("%s%s",
			  amount > 0   ? "+"
			  : amount < 0 ? "-"
				       : "",
			  diff_format_weight(&diff->description, diff->basis_used, fabs(amount)).text);
}

struct quantity diff_format_ratio(double before, double after)
{
	if (!before || !after)
		return sheet_cell("%s", before ? "gone" : after ? "new" : "");
	return sheet_cell("%+.1f%%", 100 * difference((struct change){ before, after }) / before);
}

static void add_change(struct sheet *sheet, const struct diff *diff, const struct changed_function *function)
{
	const struct change changes[] = { function->self, function->total };
	struct sheet_row row = { .name = function->name,
				 .remark = sheet_cell("%s", function->within_noise ? "~" : "") };
	size_t cell = 0;

	for (size_t i = 0; i < LENGTH(changes); i++) {
		row.cells[cell++] = diff_format_weight(&diff->description, diff->basis_used, changes[i].before);
		row.cells[cell++] = diff_format_weight(&diff->description, diff->basis_used, changes[i].after);
		row.cells[cell++] = format_difference(diff, changes[i]);
		row.cells[cell++] = diff_format_ratio(changes[i].before, changes[i].after);
	}
	sheet_add(sheet, &row);
}

static void write_side(const char *title, const struct profile *profile, FILE *stream)
{
	struct description_line summary = description_summary(profile_description(profile));
	fprintf(stream, "%s %s%s%s\n", title, sheet_describe_total(profile).text, summary.text[0] ? "; " : "",
		summary.text);
}

static void write_heading(const struct diff *diff, FILE *stream)
{
	struct change overall = scale(diff, profile_total(diff->before), profile_total(diff->after));

	write_side("Before:", diff->before, stream);
	write_side("After: ", diff->after, stream);
	fprintf(stream, "%s\n", diff->basis);
	if (diff->basis_used != DIFF_SHARE)
		fprintf(stream, "Overall: %s to %s (%s)\n",
			diff_format_weight(&diff->description, diff->basis_used, overall.before).text,
			diff_format_weight(&diff->description, diff->basis_used, overall.after).text,
			diff_format_ratio(overall.before, overall.after).text);
	fputc('\n', stream);
}

static int write_changes(const struct diff *diff, const struct changed_function *functions, size_t count, size_t limit,
			 FILE *stream)
{
	static const struct sheet_row titles = {
		.cells = { { "SELF BEFORE" },
			   { "AFTER" },
			   { "CHANGE" },
			   { "%" },
			   { "TOTAL BEFORE" },
			   { "AFTER" },
			   { "CHANGE" },
			   { "%" } },
		.name = "FUNCTION",
	};
	CLEANUP(sheet_release) struct sheet sheet = { 0 };
	size_t shown = limit ? MIN(limit, count) : count;
	bool any_noise = false;

	sheet_add(&sheet, &titles);
	for (size_t i = 0; i < shown; i++) {
		add_change(&sheet, diff, &functions[i]);
		any_noise |= functions[i].within_noise;
	}
	write_heading(diff, stream);
	int err = sheet_write(&sheet, stream);
	if (shown < count)
		fprintf(stream, "and %zu more; --limit 0 shows all\n", count - shown);
	if (any_noise)
		fputs("\n~ marks a change that sampling alone could explain. `ebprof check` weighs several runs.\n",
		      stream);
	return err;
}

int diff_write_table(const struct diff *diff, size_t limit, FILE *stream)
{
	CLEANUP(intern_release) struct intern names = { 0 };
	CLEANUP(function_weights_release) struct function_weights before = { 0 };
	CLEANUP(function_weights_release) struct function_weights after = { 0 };

	int err = function_weights_make(&before, diff->before, &names);
	if (!err)
		err = function_weights_make(&after, diff->after, &names);
	if (err)
		return err;
	CLEANUP(free) struct changed_function *functions = calloc(after.count + 1, sizeof(*functions));
	if (!functions)
		return -ENOMEM;

	for (size_t id = 0; id < after.count; id++) {
		struct function_weight old = function_weights_weight(&before, id),
				       new = function_weights_weight(&after, id);
		functions[id] = (struct changed_function){
			.name = function_weights_name(&after, id),
			.self = scale(diff, old.self, new.self),
			.total = scale(diff, old.total, new.total),
			.within_noise = difference(scale(diff, old.total, new.total)) &&
					is_within_noise(diff, old.total, new.total) &&
					(is_within_noise(diff, old.self, new.self) || (!old.self && !new.self)),
		};
	}
	qsort(functions, after.count, sizeof(*functions), compare_changes);
	return write_changes(diff, functions, after.count, limit, stream);
}
