#include "profile/merge.h"

#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/grouping.h"
#include "profile/labels.h"
#include "profile/quality.h"

/* What is known of a frame or label set of the source. Worked out when a sample first needs it. */
struct copy {
	uint32_t id;
	bool copied;
	bool judged;
	bool focused;
	bool unwanted;
	bool hidden;
	uint8_t group_count;
};

struct merger {
	struct profile *into;
	const struct profile *from;
	const struct profile_filter *filter;
	bool lines;
	struct matcher matcher;
	struct grouping grouping;
	struct copy *frames;
	/* Two for each label set, as lost weight is labelled and grouped in its own way. See labels_index(). */
	struct copy *label_sets;
	/* grouping.count for each of those. */
	uint32_t *group_frames;
	ARRAY(uint32_t) stack;
	ARRAY(char) text;
	/* Of what was kept, where that may be only a part. */
	bool measures_quality;
	struct quality quality;
};

static void merger_release_cleanup(struct merger *merger)
{
	matcher_release_cleanup(&merger->matcher);
	free(merger->frames);
	free(merger->label_sets);
	free(merger->group_frames);
	free(merger->stack.items);
	free(merger->text.items);
	quality_release(&merger->quality);
}

/* The name as reports show it, followed by `suffix`. Valid until the next call; NULL when out of memory. */
static char *shown_name(struct merger *merger, const struct frame *frame, const char *suffix)
{
	const char *file = merger->lines && frame->file ? text_base_name(frame->file) : "";
	size_t size = strlen(frame->name) + strlen(file) + strlen(suffix) + sizeof(" (:4294967295)");

	if (ARRAY_RESERVE(merger->text, size))
		return NULL;

	/* An interpreted frame has its file in its name already. */
	bool shows_file = frame->type == FRAME_JIT && text_ends_with(frame->name, ")");
	if (file[0] && frame->line && shows_file)
		snprintf(merger->text.items, size, "%.*s:%" PRIu32 ")%s", (int)strlen(frame->name) - 1, frame->name,
			 frame->line, suffix);
	else if (file[0] && frame->line)
		snprintf(merger->text.items, size, "%s (%s:%" PRIu32 ")%s", frame->name, file, frame->line, suffix);
	else if (file[0] && !shows_file)
		snprintf(merger->text.items, size, "%s (%s)%s", frame->name, file, suffix);
	else
		memcpy(stpcpy(merger->text.items, frame->name), suffix, strlen(suffix) + 1);
	return merger->text.items;
}

static bool matches(const regex_t *pattern, const char *name, const char *shown)
{
	return pattern && (regexec(pattern, name, 0, NULL, 0) == 0 ||
			   (strcmp(name, shown) != 0 && regexec(pattern, shown, 0, NULL, 0) == 0));
}

static int judge_frame(struct merger *merger, const struct frame *frame, struct copy *copy)
{
	const char *shown = shown_name(merger, frame, frame_suffix(frame->type));
	if (!shown)
		return -ENOMEM;
	copy->focused |= matches(merger->filter->focus, frame->name, shown);
	copy->unwanted |= matches(merger->filter->ignore, frame->name, shown);
	copy->hidden = matches(merger->filter->hide_frames, frame->name, shown) ||
		       (merger->filter->hidden && merger->filter->is_hidden(frame, merger->filter->hidden));
	copy->judged = true;
	return 0;
}

static size_t labels_index(const struct merger *merger, const struct sample *sample)
{
	return 2 * (size_t)sample->labels + grouping_is_lost(merger->from, sample->stack);
}

static int judge_labels(struct merger *merger, size_t index)
{
	struct copy *copy = &merger->label_sets[index];
	uint32_t labels = index / 2;
	struct frame frames[GROUPING_MAX_KEYS];
	size_t count = grouping_frames(&merger->grouping, merger->from, labels, index % 2, frames);
	const char *activity = profile_label(merger->from, labels, label_names[LABEL_ACTIVITY]);
	int err = 0;

	copy->unwanted = merger->filter->hide_idle && activity && strcmp(activity, "idle") == 0;
	copy->unwanted |= !matcher_accepts(&merger->matcher, merger->from, labels);
	for (size_t i = 0; i < count && !err; i++)
		err = judge_frame(merger, &frames[i], copy);
	copy->judged = true;
	return err;
}

static bool hides_frames(const struct profile_filter *filter)
{
	return filter->hide_frames || filter->hidden;
}

void profile_filter_keep_verdicts(struct profile_filter *filter, enum kind kind)
{
	if (kind != KIND_UNKNOWN && kind_info(kind)->unit == UNIT_MICROSECONDS)
		filter->keeps_verdicts = filter->wants_activity = true;
}

bool profile_filter_narrows(const struct profile_filter *filter)
{
	return filter->where_count || filter->focus || filter->ignore || filter->hide_idle;
}

int profile_filter_accepts_host(const struct profile_filter *filter, const struct description *description)
{
	CLEANUP(matcher_release) struct matcher matcher = { 0 };

	if (!description_host(description))
		return 1;
	return matcher_init(&matcher, filter->where, filter->where_count, filter->census)
		       ?: matcher_accepts_host(&matcher, description->host);
}

bool profile_filter_needs_labels(const struct profile_filter *filter)
{
	for (size_t i = 0; i < filter->where_count; i++)
		if (!condition_is_on_host(&filter->where[i]))
			return true;
	return filter->group_by;
}

bool profile_filter_needs_details(const struct profile_filter *filter)
{
	return profile_filter_needs_labels(filter) || filter->hide_idle || filter->wants_activity ||
	       hides_frames(filter) || (filter->rename && !filter->renames_only_unnamed);
}

static const char *host_to_add(const struct profile *from, const struct profile_filter *filter)
{
	return filter->labels_host && !filter->flatten ? description_host(profile_description(from)) : NULL;
}

static int judge_sample(struct merger *merger, const struct sample *sample, size_t index, bool *ret_wanted)
{
	struct copy *labels = &merger->label_sets[index];
	struct stack stack = profile_stack(merger->from, sample->stack);

	if (!labels->judged && judge_labels(merger, index))
		return -ENOMEM;

	bool focused = labels->focused || !merger->filter->focus, unwanted = labels->unwanted;
	bool reads_frames = merger->filter->focus || merger->filter->ignore || hides_frames(merger->filter);
	for (size_t i = 0; reads_frames && i < stack.depth && !unwanted; i++) {
		struct copy *copy = &merger->frames[stack.frames[i]];
		if (!copy->judged) {
			struct frame frame = profile_frame(merger->from, stack.frames[i]);
			if (judge_frame(merger, &frame, copy))
				return -ENOMEM;
		}
		focused |= copy->focused;
		unwanted |= copy->unwanted;
	}
	*ret_wanted = focused && !unwanted;
	return 0;
}

static int copy_frame(struct merger *merger, const struct frame *frame, uint32_t *ret_id)
{
	if (!merger->filter->flatten)
		return profile_add_frame(merger->into, frame, ret_id);

	/* By way of its text, so that a profile and the folded file made from it flatten alike. */
	const char *shown = shown_name(merger, frame, frame_suffix(frame->type));
	return shown ? profile_add_folded_frame(merger->into, shown, strlen(shown), ret_id) : -ENOMEM;
}

static int copy_verdict(struct merger *merger, uint32_t id, uint32_t *ret_id)
{
	struct label labels[] = { { .key = label_names[LABEL_ACTIVITY] }, { .key = label_names[LABEL_REASON] } };

	for (size_t i = 0; i < LENGTH(labels); i++)
		labels[i].value = profile_label(merger->from, id, labels[i].key);
	return profile_add_labels(merger->into, labels, LENGTH(labels), ret_id);
}

static int copy_labels(struct merger *merger, size_t index)
{
	struct copy *copy = &merger->label_sets[index];
	uint32_t id = index / 2;
	bool is_lost = index % 2;
	int err = 0;

	if (copy->copied)
		return 0;
	if (merger->filter->flatten) {
		struct frame frames[GROUPING_MAX_KEYS];
		size_t count = copy->group_count =
			grouping_frames(&merger->grouping, merger->from, id, is_lost, frames);
		for (size_t i = 0; i < count && !err; i++)
			err = copy_frame(merger, &frames[i], &merger->group_frames[index * count + i]);
		if (!err && merger->filter->keeps_verdicts)
			err = copy_verdict(merger, id, &copy->id);
	} else {
		struct label labels[PROFILE_MAX_LABELS];
		size_t count = profile_labels(merger->from, id, labels);
		if ((count || is_lost) && count < PROFILE_MAX_LABELS &&
		    !profile_label(merger->from, id, label_names[LABEL_HOST]))
			labels[count++] =
				(struct label){ label_names[LABEL_HOST], host_to_add(merger->from, merger->filter) };
		if (merger->filter->relabel)
			merger->filter->relabel(labels, count, merger->filter->relabel_context);
		err = profile_add_labels(merger->into, labels, count, &copy->id);
	}
	copy->copied = !err;
	return err;
}

static int copy_stack(struct merger *merger, const struct sample *sample, size_t index, uint32_t *ret_id)
{
	struct stack stack = profile_stack(merger->from, sample->stack);
	size_t depth = merger->label_sets[index].group_count;

	if (ARRAY_RESERVE(merger->stack, depth + stack.depth + 1))
		return -ENOMEM;
	uint32_t *frames = merger->stack.items;
	size_t groups = depth;
	for (size_t i = 0; i < depth; i++)
		frames[i] = merger->group_frames[index * depth + i];
	for (size_t i = 0; i < stack.depth; i++) {
		struct copy *copy = &merger->frames[stack.frames[i]];
		if (copy->hidden)
			continue;
		if (!copy->copied) {
			struct frame frame = profile_frame(merger->from, stack.frames[i]);
			int err = copy_frame(merger, &frame, &copy->id);
			if (err)
				return err;
			copy->copied = true;
		}
		frames[depth++] = copy->id;
	}
	if (stack.depth && depth == groups &&
	    copy_frame(merger, &(struct frame){ .name = "[hidden]", .type = FRAME_MARKER }, &frames[depth++]))
		return -ENOMEM;
	/* Reports can then count on every stack having a leaf. */
	if (!depth && merger->filter->flatten &&
	    copy_frame(merger, &(struct frame){ .name = "[unknown]" }, &frames[depth++]))
		return -ENOMEM;
	return profile_add_stack(merger->into, frames, depth, ret_id);
}

static void copy_time(const struct merger *merger, const struct sample *sample, struct sample *copy)
{
	const struct profile_filter *filter = merger->filter;
	uint64_t first = MAX(sample->second, filter->since_ns / NS_PER_SECOND);
	uint64_t end = (uint64_t)sample->second + sample->span;

	if (filter->until_ns)
		end = MIN(end, (filter->until_ns - 1) / NS_PER_SECOND + 1);
	if (sample->second && !filter->drop_time) {
		copy->second = first;
		copy->span = end - first;
	}
}

static int copy_samples(struct merger *merger, long double factor)
{
	const struct profile_filter *filter = merger->filter;
	const struct sample *samples = profile_samples(merger->from), *previous = NULL;
	struct sample copy = { 0 };
	uint64_t total = 0, scaled_total = 0;
	bool wanted = false;

	for (size_t i = 0; i < profile_sample_count(merger->from); i++) {
		const struct sample *sample = &samples[i];
		uint64_t weight = sample_weight_between(profile_description(merger->from), sample, filter->since_ns,
							filter->until_ns);
		if (!weight)
			continue;

		int err = 0;
		if (!previous || previous->stack != sample->stack || previous->labels != sample->labels) {
			size_t index = labels_index(merger, sample);
			previous = sample;
			err = judge_sample(merger, sample, index, &wanted);
			if (!err && wanted)
				err = copy_labels(merger, index);
			if (!err && wanted)
				err = copy_stack(merger, sample, index, &copy.stack);
			copy.labels = merger->label_sets[index].id;
		}
		if (!err && wanted && merger->measures_quality)
			err = quality_add(&merger->quality, merger->from, sample->stack, weight);
		if (!err && wanted) {
			total += weight;
			copy.weight = factor == 1 ? weight : (uint64_t)(total * factor + 0.5L) - scaled_total;
			scaled_total += copy.weight;
			copy.waits = sample_waits_between(profile_description(merger->from), sample, filter->since_ns,
							  filter->until_ns);
			copy.longest_us = sample->longest_us;
			copy.second = copy.span = 0;
			copy_time(merger, sample, &copy);
			err = profile_add_sample(merger->into, &copy);
		}
		if (err)
			return err;
	}
	return 0;
}

/* Nothing has been merged into it, and nothing said about it. */
static bool is_blank(const struct profile *profile)
{
	const struct description *description = profile_description(profile);
	return !profile_total(profile) && !description->unit && !description->start_ns;
}

static struct description filtered_description(const struct profile *from, const struct profile_filter *filter)
{
	struct description description = *profile_description(from);

	description_clip(&description, filter->since_ns, filter->until_ns);
	if (filter->group_by)
		description_set_text(description.group_by, filter->group_by);
	description.lines |= filter->lines;
	return description;
}

/* Only after copying is it known how much of the part the filter kept. */
static void weigh_quality(struct profile *into, const struct description *earlier, uint64_t earlier_total,
			  const struct description *part)
{
	struct description *sum = profile_edit_description(into);

	if (!profile_total(into))
		return;
	double earlier_share = (double)earlier_total / (double)profile_total(into);
	sum->whole_share = part->whole_share + (earlier->whole_share - part->whole_share) * earlier_share;
	sum->named_share = part->named_share + (earlier->named_share - part->named_share) * earlier_share;
}

static int merge(struct merger *merger, struct description part, struct problem *problem)
{
	struct description *description = profile_edit_description(merger->into), earlier = *description;
	const struct profile_filter *filter = merger->filter;
	size_t label_sets = 2 * (size_t)profile_label_set_count(merger->from);

	merger->lines = part.lines;
	merger->measures_quality =
		part.has_quality && (profile_filter_narrows(merger->filter) ||
				     part.duration_ns < profile_description(merger->from)->duration_ns);
	if (grouping_parse(part.group_by, &merger->grouping))
		return problem_set(problem, -EINVAL, "cannot group by more than %d labels", GROUPING_MAX_KEYS);
	merger->frames = calloc(profile_frame_count(merger->from) + 1, sizeof(struct copy));
	merger->label_sets = calloc(label_sets, sizeof(struct copy));
	merger->group_frames = calloc(label_sets * merger->grouping.count + 1, sizeof(uint32_t));
	if (!merger->frames || !merger->label_sets || !merger->group_frames ||
	    matcher_init(&merger->matcher, filter->where, filter->where_count, filter->census))
		return -ENOMEM;

	bool is_other_host = description_host(&part) && !matcher_accepts_host(&merger->matcher, part.host);
	if (is_other_host) {
		part.end_ns = part.start_ns;
		part.duration_ns = 0;
	}
	struct description sum = part;

	if (!is_blank(merger->into)) {
		/* A part that lies outside the period adds no time, which is not the same as an unknown time. */
		bool outside = part.start_ns && part.start_ns == part.end_ns;
		int err = description_combine(description, profile_total(merger->into), &part,
					      profile_total(merger->from), &sum, problem);
		if (err || is_other_host ||
		    (outside && (filter->since_ns || filter->until_ns || !profile_total(merger->from))))
			return err;
		if (description->start_ns && description->start_ns == description->end_ns &&
		    !profile_total(merger->into))
			sum = part;
		else if (profile_scale(merger->into, description_factor(description, &sum)))
			return -EOVERFLOW;
	}
	*description = sum;
	if (merger->filter->flatten)
		grouping_mark_applied(description);

	long double factor = description_factor(&part, &sum);
	if (factor != 1 && profile_total(merger->from) * factor + 1 >= UINT64_MAX)
		return -EOVERFLOW;
	uint64_t earlier_total = profile_total(merger->into);
	int err = copy_samples(merger, factor);
	quality_describe(&merger->quality, merger->from, &part);
	weigh_quality(merger->into, &earlier, earlier_total, &part);
	return err;
}

int profile_merge(struct profile *into, const struct profile *from, const struct profile_filter *filter,
		  struct problem *problem)
{
	struct profile_filter widened = filter ? *filter : (struct profile_filter){ 0 };
	CLEANUP(merger_release) struct merger merger = { .into = into, .from = from, .filter = &widened };
	bool is_widened = period_widen(from, &widened.since_ns, &widened.until_ns);
	struct description part = filtered_description(from, &widened);

	part.is_widened |= is_widened;
	int err = merge(&merger, part, problem);
	if (err == -EOVERFLOW)
		return problem_set(problem, err, "the weights add up to more than 64 bits hold; scale the counts down");
	return err && err != -EINVAL ? problem_set(problem, err, "%s", strerror(-err)) : err;
}

static bool changes_nothing(const struct profile *profile, const struct profile_filter *filter)
{
	if (!filter)
		return true;
	if (filter->since_ns || filter->until_ns || profile_filter_narrows(filter) || hides_frames(filter) ||
	    filter->relabel || host_to_add(profile, filter) || (filter->flatten && !profile_is_flat(profile)))
		return false;

	const struct sample *samples = profile_samples(profile);
	for (size_t i = 0; i < profile_sample_count(profile); i++)
		if ((filter->drop_time && samples[i].second) ||
		    (filter->flatten && !profile_stack(profile, samples[i].stack).depth))
			return false;
	return true;
}

int profile_absorb(struct profile **into, struct profile *from, const struct profile_filter *filter,
		   struct problem *problem)
{
	CLEANUP(profile_free) struct profile *owned = from;

	if ((!*into || is_blank(*into)) && changes_nothing(from, filter)) {
		if (filter)
			*profile_edit_description(from) = filtered_description(from, filter);
		profile_free(*into);
		*into = TAKE(owned);
		return 0;
	}
	if (!*into && profile_new(NULL, into))
		return problem_set(problem, -ENOMEM, "%s", strerror(ENOMEM));
	return profile_merge(*into, from, filter, problem);
}

int profile_flatten(const struct profile *profile, struct profile **ret)
{
	CLEANUP(profile_free) struct profile *flat = NULL;

	int err = profile_new(NULL, &flat);
	if (!err)
		err = profile_merge(flat, profile, &(struct profile_filter){ .flatten = true, .drop_time = true },
				    NULL);
	if (err)
		return err;
	profile_compact(flat);
	*ret = TAKE(flat);
	return 0;
}
