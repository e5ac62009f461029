#include "render/text/sheet.h"

#include <stdarg.h>
#include <string.h>

#include "analysis/statistics.h"
#include "base/text.h"

/* Deeper rows say their depth instead, or a deep recursion would fill the screen with spaces. */
#define MAX_INDENT 60

void sheet_release_cleanup(struct sheet *sheet)
{
	free(sheet->rows.items);
}

void sheet_add(struct sheet *sheet, const struct sheet_row *row)
{
	if (ARRAY_PUSH(sheet->rows, *row))
		sheet->error = -ENOMEM;
}

static int width_of(const char *text)
{
	int width = 0;

	for (size_t left = strlen(text); left; width++) {
		uint32_t code_point = 0;
		size_t length = MAX(text_decode_utf8(text, left, &code_point), 1);
		text += length;
		left -= length;
	}
	return width;
}

static void write_row(const struct sheet_row *row, const int *widths, FILE *stream)
{
	for (size_t i = 0; i < SHEET_MAX_CELLS; i++)
		if (widths[i])
			fprintf(stream, "%*s%s  ", widths[i] - width_of(row->cells[i].text), "", row->cells[i].text);
	fprintf(stream, "%*s", 2 * (int)MIN(row->indent, MAX_INDENT), "");
	if (row->indent > MAX_INDENT)
		fprintf(stream, "(%zu) ", row->indent);
	fprintf(stream, "%s%s%s", row->name, row->name[0] && row->remark.text[0] ? "  " : "", row->remark.text);
}

int sheet_write(const struct sheet *sheet, FILE *stream)
{
	int widths[SHEET_MAX_CELLS] = { 0 };

	if (sheet->error)
		return sheet->error;
	ARRAY_FOREACH(row, sheet->rows)
		for (size_t i = 0; i < SHEET_MAX_CELLS; i++)
			widths[i] = MAX(widths[i], width_of(row->cells[i].text));
	ARRAY_FOREACH(row, sheet->rows) {
		if (row->name)
			write_row(row, widths, stream);
		fputc('\n', stream);
	}
	return 0;
}

struct quantity sheet_cell(const char *format, ...)
{
	struct quantity cell;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cell.text, sizeof(cell.text), format, arguments);
	va_end(arguments);
	return cell;
}

void sheet_weight_cells(const struct profile *profile, uint64_t weight, struct quantity *ret)
{
	const struct description *description = profile_description(profile);
	double total = (double)profile_total(profile), share = total ? (double)weight / total : 0;

	ret[0] = description_format_weight(description, (double)weight);
	ret[1] = sheet_cell("%.1f%%", 100 * share);
	if (weight && description_counts_samples(description))
		ret[2] = sheet_cell("±%.1f", 100 * statistics_margin(share, total));
}

void sheet_weight_titles(const struct profile *profile, const char *title, struct quantity *ret)
{
	ret[0] = sheet_cell("%s", title);
	ret[1] = sheet_cell("%%");
	if (description_counts_samples(profile_description(profile)))
		ret[2] = sheet_cell("±");
}

struct description_line sheet_describe_total(const struct profile *profile)
{
	const struct description *description = profile_description(profile);
	struct quantity total = description_format_weight(description, (double)profile_total(profile));
	bool is_time = description_ns_per_weight(description) > 0;
	struct description_line line;

	if (is_time && description_counts_samples(description))
		snprintf(line.text, sizeof(line.text), "%s in %s samples", total.text,
			 description_format_count((double)profile_total(profile)).text);
	else if (is_time || description->unit == UNIT_BYTES)
		snprintf(line.text, sizeof(line.text), "%s", total.text);
	else
		snprintf(line.text, sizeof(line.text), "%s %s", total.text, unit_name(description->unit));
	return line;
}

void sheet_write_heading(const struct profile *profile, FILE *stream)
{
	sheet_write_heading_of_threads(profile, 0, stream);
}

void sheet_write_heading_of_threads(const struct profile *profile, size_t threads, FILE *stream)
{
	const struct description *description = profile_description(profile);
	struct description_line summary = description_summary(description);

	fprintf(stream, "%s: %s", description_title(description), sheet_describe_total(profile).text);
	if (threads)
		fprintf(stream, " in %s thread%s", description_format_count((double)threads).text,
			threads == 1 ? "" : "s");
	fprintf(stream, "\n%s%s\n", summary.text, summary.text[0] ? "\n" : "");
}

void sheet_write_margin_note(const struct profile *profile, FILE *stream)
{
	const struct description *description = profile_description(profile);

	if (description_counts_samples(description))
		fprintf(stream,
			"\n± is the margin of error from sampling, in percentage points at 95%% confidence%s.\n",
			description->unit == UNIT_SAMPLES ? "" : ", if the counts are samples");
}
