/* The picture is complete without its script and its style sheet, which image viewers and READMEs ignore. */
#include <math.h>
#include <string.h>

#include "render/picture/flame_picture.h"
#include "web/assets.h"

#define SANS "Inter, system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
#define MONO "ui-monospace, 'SF Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace"
#define INK "#1c1917"
#define SOFT_INK "#6f6862"
#define FRAME_INK "#26170e"
#define WARNING_INK "#b45309"
#define LINE "#e5e1dc"

/* In pixels. The viewer's fonts are not known, so the widths of text are those of a wide font. */
#define MARGIN 20
#define TITLE_BASELINE 35
#define TITLE_INDENT 30
#define TITLE_CHARACTER_WIDTH 10.5
#define FACTS_TOP 62
#define FACT_ROW_HEIGHT 38
#define FACT_VALUE_DROP 16
#define FACT_CHARACTER_WIDTH 6.7
#define FACT_LABEL_CHARACTER_WIDTH 7.5
#define FACT_GAP 26
#define FRAMES_PADDING 12
#define ROW_HEIGHT 19
#define THINNEST_FRAME 0.3
#define THINNEST_TOWER 4
#define FRAME_BASELINE 13
#define FRAME_CHARACTER_WIDTH 6.62
#define LABEL_PADDING 5
#define CORNER_RADIUS 3.0
#define LEGEND_DROP 24
#define LEGEND_ROW_HEIGHT 20
#define LEGEND_CHARACTER_WIDTH 6.3
#define LEGEND_SWATCH_WIDTH 16
#define LEGEND_GAP 18
#define BOTTOM_PADDING 16

/* About what fits a screen. */
#define ROWS_ALWAYS_DRAWN 32
#define LONGEST_TOOLTIP_COLUMNS 100000
#define DATA_START "<metadata class=\"data\">"
#define DATA_END "</metadata>"

/* Items set side by side, wrapping into rows. */
struct flow {
	double width;
	double x;
	unsigned row;
};

struct canvas {
	const struct flame_picture *picture;
	/* NULL while only measuring. */
	FILE *stream;
	flame_boxes boxes;
	unsigned inner_width;
	double thinnest;
	unsigned rows;
	unsigned frames_top;
	unsigned height;
};

static double flow_place(struct flow *flow, double width, double gap)
{
	if (flow->x > 0 && flow->x + width > flow->width) {
		flow->x = 0;
		flow->row++;
	}
	double x = flow->x;
	flow->x += width + gap;
	return MARGIN + x;
}

/* Returns the number of rows. */
static unsigned write_facts(const struct canvas *canvas)
{
	const struct caption *caption = &canvas->picture->caption;
	struct flow flow = { .width = canvas->inner_width };

	for (const struct fact *fact = caption->facts; fact < caption->facts + caption->fact_count; fact++) {
		double width = MAX((double)markup_columns(fact->value) * FACT_CHARACTER_WIDTH,
				   (double)markup_columns(fact->label) * FACT_LABEL_CHARACTER_WIDTH);
		double x = flow_place(&flow, width, FACT_GAP);
		unsigned y = FACTS_TOP + flow.row * FACT_ROW_HEIGHT;
		if (!canvas->stream)
			continue;

		fprintf(canvas->stream,
			"<text x=\"%.0f\" y=\"%u\" font-size=\"11\" fill=\"" SOFT_INK "\">%s</text>"
			"<text x=\"%.0f\" y=\"%u\" fill=\"%s\">",
			x, y, fact->label, x, y + FACT_VALUE_DROP, fact->warning ? WARNING_INK : INK);
		markup_write_fitted(canvas->stream, fact->value, (size_t)(flow.width / FACT_CHARACTER_WIDTH));
		fputs("</text>\n", canvas->stream);
	}
	return flow.row + 1;
}

static void write_legend_entry(const struct canvas *canvas, struct flow *flow, unsigned baseline, struct color color,
			       const char *label)
{
	double width = LEGEND_SWATCH_WIDTH + (double)markup_columns(label) * LEGEND_CHARACTER_WIDTH;
	double x = flow_place(flow, width, LEGEND_GAP);

	if (canvas->stream)
		fprintf(canvas->stream,
			"<g transform=\"translate(%.0f %u)\"><rect y=\"-9\" width=\"10\" height=\"10\" rx=\"3\" "
			"fill=\"%s\"/><text x=\"%d\">%s</text></g>\n",
			x, baseline + flow->row * LEGEND_ROW_HEIGHT, color.text, LEGEND_SWATCH_WIDTH, label);
}

static void write_tones(const struct canvas *canvas, struct flow *flow, unsigned baseline)
{
	const struct flame_picture *picture = canvas->picture;
	bool used[TONE_COUNT] = { 0 };

	used[TONE_FASTER] = used[TONE_SAME] = used[TONE_SLOWER] = picture->is_diff;
	for (size_t i = FLAME_ROOT_NAME + 1; !picture->is_diff && i < picture->stacks.names.count; i++)
		used[picture->stacks.names.items[i].paint.tone] = true;
	for (enum tone tone = 0; tone < TONE_COUNT; tone++)
		if (used[tone])
			write_legend_entry(canvas, flow, baseline,
					   palette_color((struct paint){ tone, PALETTE_SHADES / 2 }),
					   palette_label(tone));
}

static void write_causes(const struct canvas *canvas, struct flow *flow, unsigned baseline)
{
	const struct flame_stacks *stacks = &canvas->picture->stacks;
	bool used[CAUSE_COUNT] = { 0 };

	ARRAY_FOREACH(stack, stacks->stacks) {
		used[stack->cause] = true;
		used[CAUSE_MIXED] |= stack->cause != stacks->stacks.items[0].cause;
	}
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (used[cause])
			write_legend_entry(canvas, flow, baseline, cause_color(cause), cause_label(cause));
}

/* Returns the number of rows. */
static unsigned write_legend(const struct canvas *canvas, unsigned baseline)
{
	struct flow flow = { .width = canvas->inner_width };

	(canvas->picture->by_reason ? write_causes : write_tones)(canvas, &flow, baseline);
	return flow.row + 1;
}

static void write_header(const struct canvas *canvas)
{
	const struct flame_picture *picture = canvas->picture;
	unsigned width = canvas->inner_width + 2 * MARGIN;
	unsigned title_width = canvas->inner_width - TITLE_INDENT;

	fprintf(canvas->stream,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\" viewBox=\"0 0 %u %u\" "
		"font-family=\"" SANS "\" font-size=\"12\">\n"
		"<rect id=\"paper\" width=\"100%%\" height=\"100%%\" rx=\"10\" fill=\"#fff\"/>\n"
		"<g transform=\"translate(%d 20)\"><rect x=\"4\" width=\"7\" height=\"5\" rx=\"1.5\" fill=\"#fbbf24\"/>"
		"<rect x=\"2\" y=\"6.5\" width=\"14\" height=\"5\" rx=\"1.5\" fill=\"#fb923c\"/>"
		"<rect y=\"13\" width=\"20\" height=\"5\" rx=\"1.5\" fill=\"#ea580c\"/></g>\n"
		"<g id=\"header\"><text x=\"%d\" y=\"%d\" font-size=\"18\" font-weight=\"600\" fill=\"" INK "\">",
		width, canvas->height, width, canvas->height, MARGIN, MARGIN + TITLE_INDENT, TITLE_BASELINE);
	markup_write_fitted(canvas->stream, picture->caption.title, (size_t)(title_width / TITLE_CHARACTER_WIDTH));
	fputs("</text>\n", canvas->stream);

	write_facts(canvas);
	fprintf(canvas->stream, "<path d=\"M%d %u.5h%u\" stroke=\"" LINE "\"/></g>\n", MARGIN,
		canvas->frames_top - FRAMES_PADDING, canvas->inner_width);
}

static void write_figures(const struct canvas *canvas, const struct flame_box *box)
{
	const struct caption *caption = &canvas->picture->caption;
	const double *whole = canvas->boxes.items[0].total;
	double before = box->total[SIDE_BEFORE], after = box->total[SIDE_AFTER];
	char text[CAPTION_TEXT_SIZE * 2];

	if (caption->counted[0])
		fprintf(canvas->stream, "%s %s, ", description_format_count(after).text, caption->counted);
	if (canvas->picture->is_diff)
		snprintf(text, sizeof(text), "%s → %s, %s", caption_format_weight(caption, before).text,
			 caption_format_weight(caption, after).text, caption_format_change(before, after).text);
	else
		snprintf(text, sizeof(text), "%s, %s", caption_format_weight(caption, after).text,
			 caption_format_share(after, whole[SIDE_AFTER]).text);
	markup_write_text(canvas->stream, text);
	if (box->crowd_size)
		return;

	snprintf(text, sizeof(text), "; self %s%s%s",
		 canvas->picture->is_diff ? caption_format_weight(caption, box->self[SIDE_BEFORE]).text : "",
		 canvas->picture->is_diff ? " → " : "", caption_format_weight(caption, box->self[SIDE_AFTER]).text);
	markup_write_text(canvas->stream, text);
}

static void write_label(const struct canvas *canvas, const struct flame_box *box, const char *name, unsigned y)
{
	double columns = floor((box->width - 2 * LABEL_PADDING) / FRAME_CHARACTER_WIDTH);
	double after = box->total[SIDE_AFTER];

	if (columns < 1)
		return;
	fprintf(canvas->stream, "<text x=\"%.1f\" y=\"%u\">", box->x + LABEL_PADDING, y + FRAME_BASELINE);
	markup_write_fitted(canvas->stream, name, (size_t)columns);
	fputs("</text>", canvas->stream);

	struct quantity share = caption_format_share(after, canvas->boxes.items[0].total[SIDE_AFTER]);
	struct caption_number change = caption_format_change(box->total[SIDE_BEFORE], after);
	const char *figure = canvas->picture->is_diff ? change.text : share.text;
	if (markup_columns(name) + markup_columns(figure) + 2 > (size_t)columns)
		return;
	fprintf(canvas->stream, "<text x=\"%.1f\" y=\"%u\" text-anchor=\"end\" opacity=\".62\">",
		box->x + box->width - LABEL_PADDING, y + FRAME_BASELINE);
	markup_write_text(canvas->stream, figure);
	fputs("</text>", canvas->stream);
}

static void write_box(const struct canvas *canvas, const struct flame_box *box)
{
	const struct flame_picture *picture = canvas->picture;
	unsigned y = (picture->options->icicle ? box->level : canvas->rows - 1 - box->level) * ROW_HEIGHT;
	double width = box->width - MIN(1, box->width / 4);
	struct flame_name name = picture->stacks.names.items[box->name];
	char crowd_text[2 * sizeof(struct quantity)];

	if (box->crowd_size) {
		snprintf(crowd_text, sizeof(crowd_text), "%s thin frames",
			 description_format_count(box->crowd_size).text);
		name = (struct flame_name){ crowd_text, FRAME_MARKER, { TONE_CROWD, 0 } };
	}
	if (picture->is_diff)
		name.paint = palette_for_change(box->total[SIDE_BEFORE], box->total[SIDE_AFTER]);

	bool is_divider = picture->has_wakers && strcmp(name.text, "--") == 0;
	struct color color = picture->by_reason && !box->crowd_size && !is_divider ? cause_color(box->cause)
										   : palette_color(name.paint);

	fputs("<g><title>", canvas->stream);
	markup_write_fitted(canvas->stream, name.text, LONGEST_TOOLTIP_COLUMNS);
	fprintf(canvas->stream, "%s (", frame_suffix(name.type));
	write_figures(canvas, box);
	fprintf(canvas->stream,
		")</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"%.2g\" fill=\"%s\"/>", box->x, y,
		width, ROW_HEIGHT - 1, MIN(CORNER_RADIUS, width / 4), color.text);
	write_label(canvas, box, is_divider ? FLAME_WAKER_CAPTION : name.text, y);
	fputs("</g>\n", canvas->stream);
}

/* One rare and deep stack would otherwise put screens of white, with a hairline in them, above the picture. */
static void cut_towers(flame_boxes *boxes)
{
	uint32_t rows = ROWS_ALWAYS_DRAWN;

	ARRAY_FOREACH(box, *boxes)
		if (box->width >= THINNEST_TOWER)
			rows = MAX(rows, box->level + 1);
	while (boxes->items[boxes->count - 1].level >= rows)
		boxes->count--;
}

static void write_still(struct canvas *canvas, FILE *stream)
{
	cut_towers(&canvas->boxes);
	canvas->rows = canvas->boxes.items[canvas->boxes.count - 1].level + 1;
	canvas->frames_top = FACTS_TOP + write_facts(canvas) * FACT_ROW_HEIGHT + FRAMES_PADDING / 2;
	unsigned legend_top = canvas->frames_top + canvas->rows * ROW_HEIGHT + LEGEND_DROP;
	unsigned last_baseline = legend_top + (write_legend(canvas, 0) - 1) * LEGEND_ROW_HEIGHT;
	canvas->height = last_baseline + BOTTOM_PADDING;
	canvas->stream = stream;

	write_header(canvas);
	fprintf(stream,
		"<g id=\"frames\" transform=\"translate(%d %u)\" font-family=\"" MONO "\" font-size=\"11\" "
		"fill=\"" FRAME_INK "\" data-width=\"%u\" data-row-height=\"%d\" "
		"data-thinnest=\"%g\">\n",
		MARGIN, canvas->frames_top, canvas->inner_width, ROW_HEIGHT, canvas->thinnest);
	ARRAY_FOREACH(box, canvas->boxes)
		write_box(canvas, box);

	fputs("</g>\n<g id=\"footer\" fill=\"" SOFT_INK "\">\n", stream);
	write_legend(canvas, legend_top);
	fputs("</g>\n", stream);
}

static int write_script(struct flame_picture *picture, FILE *stream)
{
	struct markup_json json = { .stream = stream, .divider = DATA_END DATA_START };

	int err = picture->stacks.reversed ? flame_stacks_sort(&picture->stacks, false) : 0;
	if (err)
		return err;

	fprintf(stream, "<style>\n%s</style>\n" DATA_START, assets_svg_style);
	err = flame_write_data(picture, &json);
	fprintf(stream, DATA_END "\n<script><![CDATA[\n\"use strict\";\n{\n%s}\n]]></script>\n", assets_svg_script);
	return err;
}

int flame_write_svg(struct flame_picture *picture, FILE *stream)
{
	const struct flame_options *options = picture->options;
	struct canvas canvas = {
		.picture = picture,
		.inner_width = (options->width ? options->width : FLAME_DEFAULT_WIDTH) - 2 * MARGIN,
		.thinnest = MAX(options->min_frame_width, THINNEST_FRAME),
	};

	int err = options->reverse ? flame_stacks_sort(&picture->stacks, true) : 0;
	if (!err)
		err = flame_lay_out(picture, canvas.inner_width, canvas.thinnest, &canvas.boxes);
	if (!err)
		write_still(&canvas, stream);
	free(canvas.boxes.items);

	if (!err && !options->no_script)
		err = write_script(picture, stream);
	fputs("</svg>\n", stream);
	return err;
}
