#include "render/text/top.h"

#include "analysis/statistics.h"
#include "render/text/json_output.h"
#include "render/text/sheet.h"

static int write_text(const struct function_weights *tally, const uint32_t *functions, size_t count, FILE *stream)
{
	CLEANUP(sheet_release) struct sheet sheet = { 0 };
	struct sheet_row titles = { .name = "FUNCTION" };

	sheet_weight_titles(tally->profile, "SELF", titles.cells);
	sheet_weight_titles(tally->profile, "TOTAL", titles.cells + SHEET_WEIGHT_CELLS);
	sheet_add(&sheet, &titles);
	for (size_t i = 0; i < count; i++) {
		struct function_weight weight = function_weights_weight(tally, functions[i]);
		struct sheet_row row = { .name = function_weights_name(tally, functions[i]) };
		sheet_weight_cells(tally->profile, weight.self, row.cells);
		sheet_weight_cells(tally->profile, weight.total, row.cells + SHEET_WEIGHT_CELLS);
		sheet_add(&sheet, &row);
	}

	sheet_write_heading(tally->profile, stream);
	int err = sheet_write(&sheet, stream);
	if (count < tally->count)
		fprintf(stream, "and %zu more; --limit 0 shows all\n", tally->count - count);
	sheet_write_margin_note(tally->profile, stream);
	return err;
}

static json_t *margin_json(const struct profile *profile, uint64_t weight)
{
	double samples = (double)profile_total(profile);

	if (!description_counts_samples(profile_description(profile)))
		return json_null();
	return json_real(statistics_margin((double)weight / samples, samples));
}

static json_t *function_json(const struct function_weights *tally, uint32_t function)
{
	const struct description *description = profile_description(tally->profile);
	struct function_weight weight = function_weights_weight(tally, function);

	return json_pack("{s:s, s:o, s:o, s:o, s:o}", "name", function_weights_name(tally, function), "self",
			 json_output_weight(description, weight.self), "total",
			 json_output_weight(description, weight.total), "self_share_margin",
			 margin_json(tally->profile, weight.self), "total_share_margin",
			 margin_json(tally->profile, weight.total));
}

static int write_json(const struct function_weights *tally, const uint32_t *functions, size_t count, FILE *stream)
{
	const struct description *description = profile_description(tally->profile);
	double unit_ns = description_ns_per_weight(description) * (double)description_weight_per_unit(description);
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		if (json_array_append_new(list, function_json(tally, functions[i]))) {
			json_decref(list);
			return -ENOMEM;
		}
	}
	return json_output_write(
		json_pack("{s:s, s:s, s:o, s:o, s:o}", "kind", kind_info(description->kind)->name, "unit",
			  unit_name(description->unit), "unit_ns", unit_ns > 0 ? json_real(unit_ns) : json_null(),
			  "total", json_output_weight(description, profile_total(tally->profile)), "functions", list),
		stream);
}

int top_write(const struct profile *profile, const struct top_options *options, FILE *stream)
{
	CLEANUP(intern_release) struct intern names = { 0 };
	CLEANUP(function_weights_release) struct function_weights tally = { 0 };

	int err = function_weights_make(&tally, profile, &names);
	if (err)
		return err;
	CLEANUP(free) uint32_t *functions = function_weights_sorted(&tally, options->order);
	if (!functions)
		return -ENOMEM;

	size_t count = options->limit ? MIN(options->limit, tally.count) : tally.count;
	return (options->json ? write_json : write_text)(&tally, functions, count, stream);
}
