#include "analysis/check.h"
#include "render/text/json_output.h"
#include "render/text/sheet.h"

#define MAX_ROWS_IN_SECTION 15
#define SMALLEST_CHANCE_SHOWN 0.0001

static const char *const measure_names[] = {
	[CHECK_OVERALL] = "overall", [CHECK_SELF] = "self", [CHECK_TOTAL] = "total"
};

enum verdict {
	VERDICT_SLOWER,
	VERDICT_FASTER,
	VERDICT_UNCERTAIN,
	VERDICT_MOVED,
	VERDICT_NONE,
};

static const struct {
	const char *word;
	const char *json_key;
} verdicts[] = {
	[VERDICT_SLOWER] = { "SLOWER", "regressions" },
	[VERDICT_FASTER] = { "faster", "improvements" },
	[VERDICT_UNCERTAIN] = { "noise?", "uncertain" },
	[VERDICT_MOVED] = { "moved", "moved" },
	[VERDICT_NONE] = { "", NULL },
};

static enum verdict verdict_of(const struct check_finding *finding)
{
	if (finding->moved)
		return VERDICT_MOVED;
	if (finding->significant)
		return finding->new > finding->base ? VERDICT_SLOWER : VERDICT_FASTER;
	return finding->function && finding->new > finding->base ? VERDICT_UNCERTAIN : VERDICT_NONE;
}

static void add_finding(struct sheet *sheet, const struct check *check, const struct check_finding *finding)
{
	struct sheet_row row = {
		.cells = {
			sheet_cell("%s", verdicts[verdict_of(finding)].word),
			diff_format_weight(&check->description, check->basis, finding->base),
			diff_format_weight(&check->description, check->basis, finding->new),
			diff_format_ratio(finding->base, finding->new),
			check->request.base_count + check->request.new_count > 2 ? sheet_cell("±%.1f%%", 100 * finding->spread) : sheet_cell("?"),
			finding->chance < SMALLEST_CHANCE_SHOWN ? sheet_cell("<%g", SMALLEST_CHANCE_SHOWN) : sheet_cell("%.4f", finding->chance),
			sheet_cell("%s", measure_names[finding->measure]),
		},
		.name = finding->function ? finding->function : "(whole profile)",
	};
	sheet_add(sheet, &row);
}

static void add_section(struct sheet *sheet, const struct check *check, enum verdict verdict)
{
	size_t count = 0;

	ARRAY_FOREACH(finding, check->findings)
		if (verdict_of(finding) == verdict && ++count <= MAX_ROWS_IN_SECTION)
			add_finding(sheet, check, finding);
	if (count > MAX_ROWS_IN_SECTION)
		sheet_add(sheet, &(struct sheet_row){
					 .name = "",
					 .remark = sheet_cell("(%zu more in --json)", count - MAX_ROWS_IN_SECTION) });
}

int check_write_text(const struct check *check, FILE *stream)
{
	static const struct sheet_row titles = {
		.cells = { { "" }, { "BASE" }, { "NEW" }, { "CHANGE" }, { "RUNS VARY" }, { "CHANCE" }, { "OF" } },
		.name = "FUNCTION",
	};
	const struct check_request *request = &check->request;
	CLEANUP(sheet_release) struct sheet sheet = { 0 };

	sheet_add(&sheet, &titles);
	add_finding(&sheet, check, &check->overall);
	for (enum verdict verdict = 0; verdict < VERDICT_NONE; verdict++)
		add_section(&sheet, check, verdict);

	fprintf(stream, "%zu base and %zu new runs; %zu functions tested.\n%s\n", request->base_count,
		request->new_count, check->functions_tested, diff_basis_info(check->basis)->sentence);
	fprintf(stream,
		"A slowdown counts if it is at least %g%% of the function and %g%% of the whole, with a chance of at most %g.\n\n",
		100 * request->threshold, 100 * request->min_share, request->false_alarms);
	int err = sheet_write(&sheet, stream);
	fprintf(stream, "\n%s\n", check->regression ? "FAIL: regression found." : "PASS: no regression.");
	return err;
}

static json_t *finding_json(const struct check *check, const struct check_finding *finding)
{
	double per_unit = check->basis == DIFF_SHARE ? 1 : (double)description_weight_per_unit(&check->description);

	return json_pack("{s:s?, s:s, s:f, s:f, s:o, s:f, s:f, s:b}", "function", finding->function, "measure",
			 measure_names[finding->measure], "base", finding->base / per_unit, "new",
			 finding->new / per_unit, "change",
			 finding->base ? json_real(finding->new / finding->base - 1) : json_null(), "spread",
			 finding->spread, "chance", finding->chance, "significant", finding->significant);
}

static int add_json_section(json_t *report, const struct check *check, enum verdict verdict)
{
	json_t *list = json_array();

	if (json_object_set_new(report, verdicts[verdict].json_key, list) ||
	    (verdict_of(&check->overall) == verdict &&
	     json_array_append_new(list, finding_json(check, &check->overall))))
		return -ENOMEM;
	ARRAY_FOREACH(finding, check->findings)
		if (verdict_of(finding) == verdict && json_array_append_new(list, finding_json(check, finding)))
			return -ENOMEM;
	return 0;
}

int check_write_json(const struct check *check, FILE *stream)
{
	const struct check_request *request = &check->request;
	json_t *report = json_pack("{s:b, s:s, s:s, s:s, s:I, s:I, s:b, s:I, s:f, s:f, s:f, s:o}", "regression",
				   check->regression, "kind", kind_info(check->description.kind)->name, "unit",
				   check->basis == DIFF_SHARE ? "share" : unit_name(check->description.unit), "basis",
				   diff_basis_info(check->basis)->name, "base_runs", (json_int_t)request->base_count,
				   "new_runs", (json_int_t)request->new_count, "enough_runs",
				   MIN(request->base_count, request->new_count) >= CHECK_ADVISED_RUNS,
				   "functions_tested", (json_int_t)check->functions_tested, "threshold",
				   request->threshold, "min_share", request->min_share, "false_alarms",
				   request->false_alarms, "overall", finding_json(check, &check->overall));

	for (enum verdict verdict = 0; report && verdict < VERDICT_NONE; verdict++)
		if (add_json_section(report, check, verdict))
			json_decref(TAKE(report));
	return json_output_write(report, stream);
}
