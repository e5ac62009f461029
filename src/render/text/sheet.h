/* Text for a terminal: rows of right-aligned figures that end in a name, and the lines above and below them. */
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "profile/profile.h"

#define SHEET_MAX_CELLS 8

struct sheet_row {
	/* A column that is empty in every row takes no room. */
	struct quantity cells[SHEET_MAX_CELLS];
	size_t indent;
	/* Must outlive the sheet. NULL gives an empty line. */
	const char *name;
	struct quantity remark;
};

/* A zeroed one is empty. */
struct sheet {
	ARRAY(struct sheet_row) rows;
	int error;
};

void sheet_release_cleanup(struct sheet *sheet);

/* Running out of memory is reported by sheet_write(). */
void sheet_add(struct sheet *sheet, const struct sheet_row *row);
int sheet_write(const struct sheet *sheet, FILE *stream);

struct quantity sheet_cell(const char *format, ...) PRINTF(1);

/* A weight takes three cells: in real units, as a share of the profile, and that share's margin of error. */
#define SHEET_WEIGHT_CELLS 3
void sheet_weight_cells(const struct profile *profile, uint64_t weight, struct quantity *ret);
void sheet_weight_titles(const struct profile *profile, const char *title, struct quantity *ret);

/* "1.25 s in 124 samples". */
struct description_line sheet_describe_total(const struct profile *profile);

/* The kind, the total and what they rest on. */
void sheet_write_heading(const struct profile *profile, FILE *stream);
/* The same, with how many threads the total covers; 0 if that is not known. */
void sheet_write_heading_of_threads(const struct profile *profile, size_t threads, FILE *stream);

/* Says what the margins mean, if there are any. */
void sheet_write_margin_note(const struct profile *profile, FILE *stream);
