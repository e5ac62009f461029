#include "render/picture/flame.h"

#include <string.h>

#include "render/picture/flame_picture.h"
#include "web/assets.h"

#define LOST_FRAME "[lost]"
#define TRUNCATED_FRAME "[truncated]"

void flame_note_filter(struct flame_options *options, const char *name, const char *value)
{
	size_t length = strlen(options->filters);
	snprintf(options->filters + length, sizeof(options->filters) - length, "%s%s %s", length ? ", " : "", name,
		 value);
}

static struct quantity share_of(const struct flame_picture *picture, enum side side, const struct profile *profile,
				const char *name, bool *any)
{
	uint64_t weight = flame_stacks_weight_of(&picture->stacks, side, name);

	*any |= weight > 0;
	return caption_format_share((double)weight, (double)profile_total(profile));
}

/* Told from the stacks themselves, so that a bare folded file shows it too. */
static void tell_missing(struct flame_picture *picture, const struct profile *before, const struct profile *after,
			 const char *label, const char *name)
{
	bool any = false;
	struct quantity first = before ? share_of(picture, SIDE_BEFORE, before, name, &any) : (struct quantity){ "" };
	struct quantity second = share_of(picture, SIDE_AFTER, after, name, &any);

	if (any)
		caption_add_fact(&picture->caption, label, true, "%s%s%s", first.text, before ? " → " : "",
				 second.text);
}

static int write_picture(struct flame_picture *picture, FILE *stream)
{
	struct markup_json json = { .stream = stream };

	if (picture->options->format == FLAME_SVG)
		return flame_write_svg(picture, stream);
	if (picture->options->format == FLAME_JSON)
		return flame_write_data(picture, &json);

	markup_begin_page(stream, picture->caption.title);
	int err = flame_write_data(picture, &json);
	markup_end_page(stream, assets_flame_script);
	return err;
}

static int draw(struct flame_picture *picture, const struct profile *before, const struct profile *after, FILE *stream)
{
	int err = flame_stacks_collect(&picture->stacks, before, after);
	if (!err) {
		picture->by_reason = picture->stacks.has_causes && !before && !picture->options->by_code;
		picture->has_wakers = profile_description(after)->kind == KIND_WAKERS;
		if (picture->options->left_out)
			caption_add_fact(&picture->caption, "Left out", true, "%s", picture->options->left_out);
		if (picture->has_wakers)
			caption_add_fact(&picture->caption, "Two halves", false,
					 "the waiter, from the root to \"" FLAME_WAKER_CAPTION
					 "\"; then its waker, ending in its name");
		caption_add_origin(&picture->caption, before ? profile_description(before) : NULL,
				   profile_description(after));
		if (picture->options->filters[0])
			caption_add_fact(&picture->caption, "Filter", false, "%s", picture->options->filters);
		tell_missing(picture, before, after, "Truncated", TRUNCATED_FRAME);
		tell_missing(picture, before, after, "Lost", LOST_FRAME);
		err = write_picture(picture, stream);
	}
	flame_stacks_release(&picture->stacks);
	return err ? err : markup_finish(stream);
}

int flame_write(const struct profile *profile, const struct flame_options *options, FILE *stream)
{
	struct flame_picture picture = { .options = options, .factors = { [SIDE_AFTER] = 1 } };
	struct caption *caption = &picture.caption;
	double total = (double)profile_total(profile);

	caption_init(caption, profile_description(profile), options->title);
	if (caption->counted[0])
		caption_add_fact(caption, "Total", false, "%s in %s %s", caption_format_weight(caption, total).text,
				 description_format_count(total).text, caption->counted);
	else
		caption_add_fact(caption, "Total", false, "%s", caption_format_weight(caption, total).text);
	return draw(&picture, NULL, profile, stream);
}

int flame_write_diff(const struct diff *diff, const struct flame_options *options, FILE *stream)
{
	struct flame_picture picture = {
		.options = options,
		.is_diff = true,
		.factors = { [SIDE_BEFORE] = diff->before_factor, [SIDE_AFTER] = diff->after_factor },
	};
	struct caption *caption = &picture.caption;
	double before = (double)profile_total(diff->before) * diff->before_factor;
	double after = (double)profile_total(diff->after) * diff->after_factor;
	char title[CAPTION_TEXT_SIZE];

	snprintf(title, sizeof(title), "%s, before and after", description_title(&diff->description));
	caption_init(caption, &diff->description, options->title ? options->title : title);
	caption->counted = "";
	strncat(caption->suffix, diff->suffix, sizeof(caption->suffix) - strlen(caption->suffix) - 1);
	if (diff->basis_used == DIFF_SHARE) {
		caption->measure = MEASURE_SHARE;
		caption->factor = 1 / after;
	}

	caption_add_fact(caption, "Total", false, "%s → %s (%s)", caption_format_weight(caption, before).text,
			 caption_format_weight(caption, after).text, caption_format_change(before, after).text);
	caption_add_fact(caption, "Basis", false, "%s", diff->basis);
	return draw(&picture, diff->before, diff->after, stream);
}
