#include "ebprofd/summary.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/activity/activity.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "profile/merge.h"
#include "render/text/explanation.h"

#define SHOWN_STACKS 5
#define SHOWN_FRAMES 3
#define SHOWN_NAME_BYTES 36
#define SHOWN_FILES 5
#define LEAST_SHOWN_SHARE 0.01
#define MAX_KEPT_BYTES (8 * MIB)
/* With fewer samples than this, a 10% share has an error of more than 5 points. */
#define TRUSTED_SAMPLES 100

void summary_release(struct summary *summary)
{
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		profile_free(summary->kinds[kind].profile);
	time_use_free(summary->time_use);
	notes_release(&summary->notes_told);
	notes_release(&summary->unnamed);
}

static void add_kind(struct summary *summary, enum kind kind, const struct window *window)
{
	struct kind_summary *own = &summary->kinds[kind];
	const struct profile *profile = window->profiles[kind];
	const struct kind_metadata *figures = &window->metadata->kinds[kind];

	/* A level takes the place of the one before it. */
	if (profile_description(profile)->is_level) {
		profile_free(TAKE(own->profile));
		own->whole_weight = own->named_weight = own->total = own->lost = 0;
	}
	own->description = *profile_description(profile);
	own->total += profile_total(profile);
	own->lost += counts_sum(&figures->lost);
	own->stacks += counts_sum(&figures->routes);
	own->kernel_cpu_ns += figures->kernel_cpu_ns;
	own->accounted_cpu_ns += figures->accounted_cpu_ns;
	own->probe_hits += figures->probe_hits;
	own->probe_cost_ns += figures->estimated_cost_ns;
	own->whole_weight += own->description.whole_share * (double)profile_total(profile);
	own->named_weight += own->description.named_share * (double)profile_total(profile);
	if (!summary->shows_stacks || activity_applies(kind))
		return;

	/* In a long run the stacks that are shown are those of its latter part. */
	if (own->profile && profile_bytes(own->profile) > MAX_KEPT_BYTES)
		profile_free(TAKE(own->profile));
	if (own->profile || !profile_new(NULL, &own->profile))
		profile_merge(own->profile, profile, &(struct profile_filter){ .drop_time = true, .flatten = true },
			      NULL);
}

static void add_time(struct summary *summary, const struct window *window)
{
	if (summary->time_use && time_use_bytes(summary->time_use) > MAX_KEPT_BYTES) {
		time_use_free(TAKE(summary->time_use));
		summary->is_latter_part = true;
	}
	/* An explanation of a part of a window would be a wrong one. */
	if ((summary->time_use || !time_use_new(&summary->time_use)) &&
	    time_use_add(summary->time_use, window->profiles, window->running)) {
		time_use_free(TAKE(summary->time_use));
		summary->is_latter_part = true;
	}
}

void summary_tell(struct summary *summary, const struct notes *notes)
{
	size_t told = notes_count(&summary->notes_told);

	notes_copy(&summary->notes_told, notes);
	while (told < notes_count(&summary->notes_told))
		log_warning("%s", notes_get(&summary->notes_told, told++));
}

void summary_add(struct summary *summary, const struct window *window)
{
	summary->windows++;
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (window->profiles[kind])
			add_kind(summary, kind, window);
	if (summary->shows_stacks)
		add_time(summary, window);

	summary_tell(summary, &window->metadata->notes);
	ARRAY_FOREACH(unnamed, window->metadata->unnamed)
		if (unnamed->weight_share >= LEAST_SHOWN_SHARE && notes_count(&summary->unnamed) < SHOWN_FILES)
			notes_add(&summary->unnamed, "unnamed frames in %s: %s", unnamed->file, unnamed->advice);
}

static void print_frame(const struct profile *profile, uint32_t id, const char *before)
{
	struct frame frame = profile_frame(profile, id);
	int length = (int)strnlen(frame.name, SHOWN_NAME_BYTES);

	while ((frame.name[length] & 0xc0) == 0x80)
		length--;
	fprintf(stderr, "%s%.*s%s%s", before, length, frame.name, frame.name[length] ? "..." : "",
		frame_suffix(frame.type));
}

/* The root, the last few frames before the kernel, and the leaf. */
static void print_stack(const struct profile *profile, struct stack stack)
{
	size_t user_end = 0;

	while (user_end < stack.depth && profile_frame(profile, stack.frames[user_end]).type != FRAME_KERNEL)
		user_end++;
	for (size_t i = 0, last_shown = 0; i < stack.depth; i++) {
		if (i > 0 && i + 1 < stack.depth && (i >= user_end || i + SHOWN_FRAMES < user_end))
			continue;
		print_frame(profile, stack.frames[i], i == 0 ? "" : i == last_shown + 1 ? ";" : ";...;");
		last_shown = i;
	}
	fputc('\n', stderr);
}

static void print_heaviest(struct profile *profile)
{
	struct sample heaviest[SHOWN_STACKS] = { 0 };

	profile_compact(profile);
	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		struct sample sample = profile_samples(profile)[i];
		for (size_t rank = 0; rank < SHOWN_STACKS; rank++)
			if (sample.weight > heaviest[rank].weight)
				sample = TAKE_OR(heaviest[rank], sample);
	}
	for (size_t rank = 0; rank < SHOWN_STACKS && heaviest[rank].weight; rank++) {
		fprintf(stderr, "  %5.1f%%  ", 100 * (double)heaviest[rank].weight / (double)profile_total(profile));
		print_stack(profile, profile_stack(profile, heaviest[rank].stack));
	}
}

static void print_kind(const struct kind_summary *own, enum kind kind)
{
	const char *name = kind_info(kind)->name;
	double total = (double)own->total;
	uint64_t count = kind == KIND_CPU ? own->total : own->stacks;

	if (own->total)
		fprintf(stderr, "%s: %s %s %" PRIu64 " %s%s; %.1f%% whole stacks, %.1f%% named frames, %.1f%% lost\n",
			name, description_format_weight(&own->description, total).text,
			own->description.is_level ? "in use at the end, from" : "in", count,
			kind == KIND_CPU ? "sample" : "stack", count == 1 ? "" : "s", 100 * own->whole_weight / total,
			100 * own->named_weight / total, 100 * (double)own->lost / total);
	else
		fprintf(stderr, "%s: nothing recorded\n", name);
	if (own->kernel_cpu_ns)
		fprintf(stderr, "%s: the samples account for %.1f%% of the %s that the kernel counted\n", name,
			100 * (double)own->accounted_cpu_ns / (double)own->kernel_cpu_ns,
			units_duration(own->kernel_cpu_ns).text);
	if (own->probe_hits)
		fprintf(stderr, "%s: %" PRIu64 " probe hits cost the target about %s of CPU time\n", name,
			own->probe_hits, units_duration(own->probe_cost_ns).text);
	if (own->profile)
		print_heaviest(own->profile);
	if ((kind == KIND_CPU || kind == KIND_EVENT) && own->stacks < TRUSTED_SAMPLES)
		log_warning("too few %s samples to trust (%" PRIu64 "); record for longer, or raise -F", name,
			    own->stacks);
}

/* Returns whether there was anything to explain. `input` is NULL if no files were written. */
static bool print_explanation(const struct summary *summary, const char *input)
{
	CLEANUP(explanation_release) struct explanation explanation = { 0 };
	CLEANUP(notes_release) struct notes notes = { 0 };

	if (!summary->time_use || !summary->time_use->rows.count || explanation_make(&explanation, summary->time_use))
		return false;
	if (summary->is_latter_part)
		notes_add(&notes, "This covers only the latter part of a long run.");
	fputc('\n', stderr);
	return !explanation_write(
		&explanation, &(struct explanation_options){ EXPLANATION_FINDINGS, .input = input, .notes = &notes },
		stderr);
}

static void print_next_step(const struct summary *summary, const char *input)
{
	enum kind first = KIND_CPU;

	while (first + 1 < KIND_COUNT && !summary->kinds[first].description.kind)
		first++;
	log_info("next: ebprof flame %s%s%s -o flame.html", input, first == KIND_CPU ? "" : " --kind ",
		 first == KIND_CPU ? "" : kind_info(first)->name);
}

static void print_unnamed(const struct notes *unnamed)
{
	size_t count = notes_count(unnamed);

	if (count > 1 && log_level < LOG_LEVEL_DEBUG)
		log_info("%s (-v shows more such advice)", notes_get(unnamed, 0));
	else
		for (size_t i = 0; i < count; i++)
			log_info("%s", notes_get(unnamed, i));
}

void summary_print(const struct summary *summary, const struct options *options)
{
	CLEANUP(memory_stream_release) struct memory_stream quoted = { 0 };
	const char *input = NULL;

	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (summary->kinds[kind].description.kind)
			print_kind(&summary->kinds[kind], kind);
	print_unnamed(&summary->unnamed);
	if (!options->to_stdout && !memory_stream_open(&quoted, SIZE_MAX)) {
		log_info("wrote %" PRIu64 " window%s to %s", summary->windows, summary->windows == 1 ? "" : "s",
			 options->directory);
		text_write_quoted(options->directory, quoted.file);
		input = memory_stream_close(&quoted) ? NULL : quoted.bytes.items;
	}
	if (!print_explanation(summary, input) && input)
		print_next_step(summary, input);
}
