#include "export/export.h"

#include <string.h>

#include "base/clock.h"
#include "base/reserve.h"
#include "export/cpu_check.h"
#include "export/entry_labels.h"
#include "export/event_export.h"

#define NOT_YET UINT32_MAX

static const char *const state_frames[STATE_COUNT] = { NULL, "[runnable]", "[sleeping]", "[uninterruptible]",
						       "[stopped]" };
static const char *const loss_names[LOST_COUNT] = { "ring_full", "hook_missed", "memory" };
static const char *const route_names[ROUTE_COUNT] = { "counted", "spilled", "copied" };

struct name_facts {
	/* Its number in the profile being made. */
	uint32_t frame;
	bool is_code;
	bool is_unnamed;
	bool is_gap;
};

struct builder {
	const struct export_input *input;
	struct metadata *metadata;
	struct window_weights *weights;
	enum kind kind;
	struct profile *profile;
	/* By the number of a name in the stack table. */
	struct name_facts *names;
	struct entry_labels labels;
	struct blame *blame;

	/* The stack being put together. */
	ARRAY(uint32_t) frames;
	size_t code_frames;
	size_t named_frames;
	bool has_gap;
	uint64_t weight;

	uint64_t whole_weight;
	double named_weight;
};

const char *export_state_frame(enum thread_state state)
{
	return state_frames[state];
}

static int push_marker(struct builder *builder, const char *text)
{
	uint32_t frame;
	int err = profile_add_frame(builder->profile, &(struct frame){ .name = text, .type = FRAME_MARKER }, &frame);
	return err ? err : ARRAY_PUSH(builder->frames, frame);
}

static int push_name(struct builder *builder, uint32_t name)
{
	struct name_facts *facts = &builder->names[name];

	if (facts->frame == NOT_YET) {
		struct frame frame = profile_frame(builder->weights->stacks->names, name);
		facts->is_code = frame.type != FRAME_MARKER;
		facts->is_unnamed = facts->is_code && frame_is_unnamed(frame.name);
		facts->is_gap = !facts->is_code && frame_marks_gap(frame.name);
		if (profile_add_frame(builder->profile, &frame, &facts->frame))
			return -ENOMEM;
	}
	builder->code_frames += facts->is_code;
	builder->named_frames += facts->is_code && !facts->is_unnamed;
	builder->has_gap |= facts->is_gap;
	return ARRAY_PUSH(builder->frames, facts->frame);
}

static int push_place(struct builder *builder, uint32_t place, bool is_root_first)
{
	struct stack names = stack_table_place_names(builder->weights->stacks, place);
	int err = names.depth ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < names.depth; i++)
		err = push_name(builder, names.frames[is_root_first ? i : names.depth - 1 - i]);
	return err;
}

static int push_stack(struct builder *builder, uint32_t stack, bool is_root_first)
{
	struct stack places = stack_table_get(builder->weights->stacks, stack);
	int err = 0;

	for (size_t i = 0; !err && i < places.depth; i++)
		err = push_place(builder, places.frames[is_root_first ? places.depth - 1 - i : i], is_root_first);
	return err;
}

static int push_delimiter(struct builder *builder, uint32_t user, uint32_t kernel)
{
	return builder->input->is_delimited && user != EMPTY_STACK && kernel != EMPTY_STACK ? push_marker(builder, "-")
											    : 0;
}

static int build_stack(struct builder *builder, const struct entry *entry)
{
	bool shows_state = state_frames[entry->state] && (entry->kind == KIND_OFFCPU || entry->kind == KIND_WALL);

	builder->frames.count = builder->code_frames = builder->named_frames = 0;
	builder->has_gap = false;
	if (push_stack(builder, entry->user, true) || push_delimiter(builder, entry->user, entry->kernel) ||
	    push_stack(builder, entry->kernel, true) ||
	    (entry->lock != NO_PLACE && push_place(builder, entry->lock, true)) ||
	    (shows_state && push_marker(builder, state_frames[entry->state])))
		return -ENOMEM;
	if (entry->waker_name != NO_PLACE &&
	    (push_marker(builder, "--") || push_stack(builder, entry->waker_kernel, false) ||
	     push_delimiter(builder, entry->waker_user, entry->waker_kernel) ||
	     push_stack(builder, entry->waker_user, false) || push_place(builder, entry->waker_name, true)))
		return -ENOMEM;

	/* With -K a sample in user code has no frame, and with -U nor has a kernel thread. */
	if (!builder->frames.count)
		return push_marker(builder, builder->input->is_kernel_only ? "[user]" : "[kernel]");
	return 0;
}

static int add_entry(struct builder *builder, const struct entry *entry, const struct entry_sum *sum)
{
	uint64_t weight = sum->weight;
	struct sample sample = { .second = entry->second,
				 .span = entry->span,
				 .weight = weight,
				 .waits = sum->waits,
				 .longest_us = sum->longest_us };

	if (!builder->names || build_stack(builder, entry) ||
	    entry_labels_find(&builder->labels, entry, &sample.labels) ||
	    profile_add_stack(builder->profile, builder->frames.items, builder->frames.count, &sample.stack) ||
	    profile_add_sample(builder->profile, &sample))
		return -ENOMEM;

	if (!builder->has_gap)
		builder->whole_weight += weight;
	builder->named_weight +=
		(double)weight *
		(builder->code_frames ? (double)builder->named_frames / (double)builder->code_frames : 1);
	if (builder->blame && builder->named_frames < builder->code_frames)
		blame_unnamed(builder->blame, builder->kind, entry->user, weight);
	return 0;
}

static void add_kernel_figures(const struct map_dump *dump, enum kind kind, bool is_live, struct kind_figures *figures)
{
	const struct tally *tally = &dump->tally;

	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++) {
		bool is_own = source_info(source)->kind == kind && !is_live;
		if (!is_own && source_info(source)->kind != kind &&
		    !(source == SOURCE_WAIT && KINDS_OF_THREAD_WAITS >> kind & 1))
			continue;

		uint64_t lost = dump->dropped[source];
		figures->lost[LOST_MEMORY] += lost;
		for (enum loss cause = 0; cause < LOSS_CAUSES; cause++) {
			figures->lost[cause] += tally->lost[source][cause];
			lost += tally->lost[source][cause];
		}
		figures->taken += is_own ? tally->taken[source] : lost;
	}
}

static void add_counts(struct counts *into, const uint64_t *counts, const char *const *names, size_t count,
		       bool keeps_zeroes)
{
	for (size_t i = 0; i < count; i++)
		if (counts[i] || keeps_zeroes)
			WITH_RESERVE(counts_add(into, names[i], counts[i]));
}

static void write_figures(const struct builder *builder, const struct kind_figures *figures)
{
	struct kind_metadata *own = &builder->metadata->kinds[builder->kind];
	struct description *description = profile_edit_description(builder->profile);
	uint64_t total = profile_total(builder->profile);
	const char *end_names[END_COUNT] = {
		[END_NO_USER_STACK] = "no_user_stack",
		[END_UNREADABLE_PROCESS] = "unreadable_process",
		[END_INTERPRETER] = "interpreter",
	};

	for (enum unwind_end end = 0; end < UNWIND_END_COUNT; end++)
		end_names[end] = unwind_end_name(end);
	description->has_quality = total;
	description->whole_share = total ? (double)builder->whole_weight / (double)total : 1;
	description->named_share = total ? MIN(builder->named_weight / (double)total, 1) : 1;

	own->total = total;
	own->taken = figures->taken;
	own->has_quality = true;
	own->whole_share = description->whole_share;
	own->named_share = description->named_share;
	add_counts(&own->lost, figures->lost, loss_names, LOST_COUNT, false);
	add_counts(&own->routes, figures->routes, route_names, ROUTE_COUNT, true);
	add_counts(&own->unwind_ends, figures->ends, end_names, END_COUNT, false);
	blame_truncations(builder->weights->stacks, &figures->blamed, builder->metadata, builder->kind);
}

static void add_lost_sample(struct builder *builder, const struct kind_figures *figures)
{
	const struct description *description = profile_description(builder->profile);
	struct sample sample = { .labels = PROFILE_NO_LABELS };

	for (size_t cause = 0; cause < LOST_COUNT; cause++)
		sample.weight += figures->lost[cause];
	if (builder->weights->keeps_time) {
		sample.second = description->start_ns / NS_PER_SECOND;
		sample.span = (description->end_ns - 1) / NS_PER_SECOND - sample.second + 1;
	}
	if (!sample.weight)
		return;

	uint32_t frame;
	WITH_RESERVE(profile_add_frame(builder->profile, &(struct frame){ .name = "[lost]", .type = FRAME_MARKER },
				       &frame) ||
		     profile_add_stack(builder->profile, &frame, 1, &sample.stack) ||
		     profile_add_sample(builder->profile, &sample) == -ENOMEM);
}

static void *allocate_not_yet(size_t count, size_t size)
{
	void *memory = reallocarray(NULL, count + 1, size);
	return memory ? memset(memory, UINT8_MAX, count * size) : NULL;
}

/* The profile of one kind's entries, and of the weight that its figures say was lost. */
static void build_profile(struct builder *builder)
{
	struct window_weights *weights = builder->weights;
	struct kind_figures *figures = &weights->figures[builder->kind];
	struct description description = metadata_describe(builder->metadata, builder->kind);

	WITH_RESERVE(profile_new(&description, &builder->profile));
	builder->names = allocate_not_yet(profile_frame_count(weights->stacks->names), sizeof(*builder->names));
	builder->labels = entry_labels_make(weights, builder->input->cgroups, builder->profile);
	TABLE_FOREACH(struct entry_sum, sum, &weights->entries) {
		const struct entry *entry = table_key(&weights->entries, sum);
		if (entry->kind != builder->kind || !sum->weight)
			continue;
		if (entry->lock != NO_PLACE && !lock_is_contention(weights->stacks, entry->user, entry->lock_type))
			figures->taken -= sum->weight;
		else if (add_entry(builder, entry, sum))
			figures->lost[LOST_MEMORY] += sum->weight;
	}
	add_lost_sample(builder, figures);
	free(builder->names);
	entry_labels_release(&builder->labels);
	free(builder->frames.items);
}

void export_window(const struct export_input *input, struct window *window)
{
	struct window_weights *weights = input->weights;
	struct blame blame;

	weights->max_bytes = SIZE_MAX;
	window_weights_spread_running(weights);
	blame_init(&blame, input->jit_adviser, weights->stacks);
	for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
		if (!window->metadata->kinds[kind].is_on)
			continue;

		struct builder builder = { input, window->metadata, .weights = weights, .kind = kind, .blame = &blame };
		add_kernel_figures(input->dump, kind, window->metadata->kinds[kind].live, &weights->figures[kind]);
		build_profile(&builder);
		write_figures(&builder, &weights->figures[kind]);
		window->profiles[kind] = builder.profile;
	}
	if (weights->keeps_running) {
		struct builder builder = { input, window->metadata, .weights = weights, .kind = KIND_WALL };
		build_profile(&builder);
		window->running = builder.profile;
	}
	blame_finish(&blame, window);
	if (weights->events.max_events && !(window->fresh_events = export_events(input, window->metadata)))
		notes_add(&window->metadata->notes, "memory ran out, so this window has no events");
	cpu_check_judge(window->metadata);
}
