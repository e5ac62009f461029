#include "render/text/callers.h"

#include <string.h>

#include "analysis/calls.h"
#include "render/text/sheet.h"

static int matches(const struct callers_options *options, const char *shown, bool *ret)
{
	size_t length = 0;

	frame_classify(shown, strlen(shown), &length);
	CLEANUP(free) char *name = strndup(shown, length);
	if (!name)
		return -ENOMEM;
	*ret = (options->name && (strcmp(options->name, shown) == 0 || strcmp(options->name, name) == 0)) ||
	       !regexec(options->pattern, shown, 0, NULL, 0) || !regexec(options->pattern, name, 0, NULL, 0);
	return 0;
}

static void add_row(struct sheet *sheet, const struct function_weights *tally, uint64_t weight, struct sheet_row row)
{
	sheet_weight_cells(tally->profile, weight, row.cells);
	sheet_add(sheet, &row);
}

static void add_neighbours(struct sheet *sheet, const struct function_weights *tally, const call_list *calls,
			   uint32_t function, bool callers, size_t limit)
{
	size_t count = 0;

	ARRAY_FOREACH(call, *calls) {
		if ((callers ? call->callee : call->caller) != function || ++count > limit)
			continue;
		struct sheet_row row = { .name = function_weights_name(tally, callers ? call->caller : call->callee),
					 .indent = 1 };
		row.cells[SHEET_WEIGHT_CELLS] = sheet_cell("%s", callers ? "caller" : "callee");
		if (call->caller == call->callee)
			row.remark = sheet_cell("(recursive)");
		add_row(sheet, tally, call->weight, row);
	}
	if (count > limit)
		sheet_add(sheet, &(struct sheet_row){ .name = "",
						      .indent = 1,
						      .remark = sheet_cell("(%zu more %s)", count - limit,
									   callers ? "callers" : "callees") });
}

static void add_function(struct sheet *sheet, const struct function_weights *tally, const call_list *calls,
			 uint32_t function, size_t limit)
{
	struct function_weight weight = function_weights_weight(tally, function);
	const char *name = function_weights_name(tally, function);

	add_neighbours(sheet, tally, calls, function, true, limit);
	add_row(sheet, tally, weight.total,
		(struct sheet_row){ .name = name, .cells[SHEET_WEIGHT_CELLS] = { "total" } });
	add_row(sheet, tally, weight.self, (struct sheet_row){ .name = name, .cells[SHEET_WEIGHT_CELLS] = { "self" } });
	add_neighbours(sheet, tally, calls, function, false, limit);
}

int callers_write(const struct profile *profile, const struct callers_options *options, FILE *stream)
{
	CLEANUP(intern_release) struct intern names = { 0 };
	CLEANUP(function_weights_release) struct function_weights tally = { 0 };
	CLEANUP(call_list_release) call_list calls = { 0 };
	CLEANUP(sheet_release) struct sheet sheet = { 0 };
	struct sheet_row titles = { .name = "FUNCTION" };
	size_t limit = options->limit ? options->limit : SIZE_MAX, matched = 0;

	int err = function_weights_make(&tally, profile, &names);
	if (err)
		return err;
	CLEANUP(free) uint32_t *functions = function_weights_sorted(&tally, TALLY_BY_TOTAL);
	CLEANUP(free) bool *chosen = calloc(tally.count + 1, sizeof(*chosen));
	if (!functions || !chosen)
		return -ENOMEM;

	for (size_t i = 0; i < tally.count; i++) {
		bool match = false;
		if (matches(options, function_weights_name(&tally, functions[i]), &match))
			return -ENOMEM;
		chosen[functions[i]] = match && ++matched <= limit;
	}
	err = matched ? calls_collect(&tally, chosen, CALLS_TOUCHING, &calls) : -ESRCH;
	if (err)
		return err;

	sheet_weight_titles(profile, "WEIGHT", titles.cells);
	for (size_t i = 0; i < tally.count; i++) {
		if (!chosen[functions[i]])
			continue;
		sheet_add(&sheet, sheet.rows.count ? &(struct sheet_row){ 0 } : &titles);
		add_function(&sheet, &tally, &calls, functions[i], limit);
	}
	sheet_write_heading(profile, stream);
	err = sheet_write(&sheet, stream);
	if (matched > limit)
		fprintf(stream, "\nand %zu more functions that match; --limit 0 shows all\n", matched - limit);
	sheet_write_margin_note(profile, stream);
	return err;
}
