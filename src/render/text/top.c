#include "render/text/top.h"

#include "analysis/site_weights.h"
#include "analysis/statistics.h"
#include "profile/merge.h"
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

/* In these, a function's self weight is that of the stacks whose site it is. */
struct site_tallies {
	struct function_weights all;
	struct function_weights idle;
	size_t threads;
};

static int write_sites(const struct function_weights *tally, const struct site_tallies *sites,
		       const uint32_t *functions, size_t limit, FILE *stream)
{
	CLEANUP(sheet_release) struct sheet sheet = { 0 };
	const struct description *description = profile_description(tally->profile);
	/* Without threads to tell apart, a verdict is too unsure to show unasked. */
	uint64_t idle = sites->threads ? profile_total(sites->idle.profile) : 0;
	struct sheet_row titles = { .name = "FUNCTION",
				    .cells[SHEET_WEIGHT_CELLS] = sheet_cell("%s", idle ? "IDLE" : "") };
	size_t count = 0;

	sheet_weight_titles(tally->profile, "SITE", titles.cells);
	sheet_weight_titles(tally->profile, "TOTAL", titles.cells + SHEET_WEIGHT_CELLS + 1);
	sheet_add(&sheet, &titles);
	for (; count < sites->all.count && function_weights_weight(&sites->all, functions[count]).self; count++) {
		uint32_t function = functions[count];
		uint64_t own_idle = function_weights_weight(&sites->idle, function).self;
		struct sheet_row row = { .name = function_weights_name(tally, function) };
		sheet_weight_cells(tally->profile, function_weights_weight(&sites->all, function).self, row.cells);
		if (idle && own_idle)
			row.cells[SHEET_WEIGHT_CELLS] = description_format_weight(description, (double)own_idle);
		sheet_weight_cells(tally->profile, function_weights_weight(tally, function).total,
				   row.cells + SHEET_WEIGHT_CELLS + 1);
		if (!limit || count < limit)
			sheet_add(&sheet, &row);
	}

	sheet_write_heading_of_threads(tally->profile, sites->threads, stream);
	int err = sheet_write(&sheet, stream);
	if (limit && limit < count)
		fprintf(stream, "and %zu more; --limit 0 shows all\n", count - limit);
	if (idle)
		fprintf(stream, "\n%.0f%% is idle time, in which threads waited for work; --hide-idle leaves it out.\n",
			100 * (double)idle / (double)profile_total(tally->profile));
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

/* `sites` may be NULL. */
static int write_json(const struct function_weights *tally, const struct site_tallies *sites, const uint32_t *functions,
		      size_t count, FILE *stream)
{
	const struct description *description = profile_description(tally->profile);
	double unit_ns = description_ns_per_weight(description) * (double)description_weight_per_unit(description);
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		json_t *function = function_json(tally, functions[i]);
		uint64_t site = sites ? function_weights_weight(&sites->all, functions[i]).self : 0;
		if (json_array_append_new(list, function) ||
		    (sites && json_object_set_new(function, "site", json_output_weight(description, site)))) {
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

static void site_tallies_release_cleanup(struct site_tallies *sites)
{
	function_weights_release_cleanup(&sites->all);
	function_weights_release_cleanup(&sites->idle);
}

static int write_by_site(const struct profile *profile, const struct top_options *options, FILE *stream)
{
	CLEANUP(profile_free) struct profile *flat = NULL;
	CLEANUP(site_weights_release) struct site_weights weights = { 0 };
	CLEANUP(intern_release) struct intern names = { 0 };
	CLEANUP(function_weights_release) struct function_weights tally = { 0 };
	CLEANUP(site_tallies_release) struct site_tallies sites = { 0 };

	if (profile_flatten(profile, &flat) || site_weights_make(&weights, profile) ||
	    function_weights_make(&tally, flat, &names) || function_weights_make(&sites.all, weights.all, &names) ||
	    function_weights_make(&sites.idle, weights.idle, &names))
		return -ENOMEM;
	sites.threads = weights.threads;

	CLEANUP(free) uint32_t *functions = function_weights_sorted(&sites.all, TALLY_BY_SELF);
	if (!functions)
		return -ENOMEM;
	if (!options->json)
		return write_sites(&tally, &sites, functions, options->limit, stream);
	return write_json(&tally, &sites, functions, MIN(options->limit ?: SIZE_MAX, sites.all.count), stream);
}

int top_write(const struct profile *profile, const struct top_options *options, FILE *stream)
{
	CLEANUP(intern_release) struct intern names = { 0 };
	CLEANUP(function_weights_release) struct function_weights tally = { 0 };

	if (options->by_site)
		return write_by_site(profile, options, stream);
	int err = function_weights_make(&tally, profile, &names);
	if (err)
		return err;
	CLEANUP(free) uint32_t *functions = function_weights_sorted(&tally, options->order);
	if (!functions)
		return -ENOMEM;

	size_t count = options->limit ? MIN(options->limit, tally.count) : tally.count;
	return options->json ? write_json(&tally, NULL, functions, count, stream)
			     : write_text(&tally, functions, count, stream);
}
