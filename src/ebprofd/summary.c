#include "ebprofd/summary.h"

#include <inttypes.h>
#include <string.h>

#include "profile/merge.h"
#include "store/metadata.h"

#define PERCENT 100.0
#define SHOWN_STACKS 5
#define SHOWN_FRAMES 3
#define SHOWN_NAME_BYTES 36
#define SHOWN_FILES 5
#define LEAST_SHOWN_SHARE 0.01
#define MAX_KEPT_BYTES (8 * MIB)
#define MAX_KEPT_TEXTS 256
/* Below this a share of a tenth is not known to within half of itself. */
#define TRUSTED_SAMPLES 100

void summary_release(struct summary *summary)
{
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		profile_free(summary->kinds[kind].profile);
	intern_release(&summary->notes_told);
	json_decref(summary->unnamed);
}

static uint64_t sum_of(json_t *counts)
{
	const char *key;
	json_t *value;
	uint64_t sum = 0;

	json_object_foreach(counts, key, value)
		sum += json_integer_value(value);
	return sum;
}

static void add_kind(struct summary *summary, enum kind kind, const struct window *window)
{
	struct kind_summary *own = &summary->kinds[kind];
	const struct profile *profile = window->profiles[kind];
	json_t *figures = metadata_kind(window->metadata, kind);

	own->description = *profile_description(profile);
	own->total += profile_total(profile);
	own->lost += sum_of(json_object_get(figures, "lost"));
	own->stacks += sum_of(json_object_get(figures, "routes"));
	own->probe_hits += metadata_count(figures, "probe_hits");
	own->probe_cost_ns += metadata_count(figures, "estimated_cost_ns");
	own->whole_weight += own->description.whole_share * (double)profile_total(profile);
	own->named_weight += own->description.named_share * (double)profile_total(profile);
	if (!summary->shows_stacks)
		return;

	/* In a long run the stacks that are shown are those of its latter part. */
	if (own->profile && profile_bytes(own->profile) > MAX_KEPT_BYTES)
		profile_free(TAKE(own->profile));
	if (own->profile || !profile_new(NULL, &own->profile))
		profile_merge(own->profile, profile, &(struct profile_filter){ .drop_time = true, .flatten = true },
			      NULL);
}

static double share_of(const json_t *unnamed)
{
	return json_number_value(json_object_get(unnamed, "weight_share"));
}

void summary_tell(struct summary *summary, const char *note)
{
	size_t told = intern_count(&summary->notes_told);

	if (told < MAX_KEPT_TEXTS && intern_string(&summary->notes_told, note) &&
	    intern_count(&summary->notes_told) > told)
		log_warning("%s", note);
}

void summary_add(struct summary *summary, const struct window *window)
{
	json_t *item;
	size_t index;

	summary->windows++;
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (window->profiles[kind])
			add_kind(summary, kind, window);

	json_array_foreach(json_object_get(window->metadata, "notes"), index, item)
		summary_tell(summary, json_string_value(item));

	if (!summary->unnamed)
		summary->unnamed = json_object();
	json_array_foreach(json_object_get(window->metadata, "unnamed"), index, item) {
		const char *file = json_string_value(json_object_get(item, "file"));
		if (json_object_size(summary->unnamed) < MAX_KEPT_TEXTS && share_of(item) >= LEAST_SHOWN_SHARE &&
		    share_of(item) > share_of(json_object_get(summary->unnamed, file)))
			json_object_set_new(summary->unnamed, file, json_deep_copy(item));
	}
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
		fprintf(stderr, "  %5.1f%%  ",
			PERCENT * (double)heaviest[rank].weight / (double)profile_total(profile));
		print_stack(profile, profile_stack(profile, heaviest[rank].stack));
	}
}

static void print_kind(const struct kind_summary *own, enum kind kind)
{
	const char *name = kind_info(kind)->name;
	double total = (double)own->total;
	uint64_t count = kind == KIND_CPU ? own->total : own->stacks;

	if (own->total)
		fprintf(stderr, "%s: %s in %" PRIu64 " %s%s; %.1f%% whole stacks, %.1f%% named frames, %.1f%% lost\n",
			name, description_format_weight(&own->description, total).text, count,
			kind == KIND_CPU ? "sample" : "stack", count == 1 ? "" : "s",
			PERCENT * own->whole_weight / total, PERCENT * own->named_weight / total,
			PERCENT * (double)own->lost / total);
	else
		fprintf(stderr, "%s: nothing recorded\n", name);
	if (own->probe_hits)
		fprintf(stderr, "%s: %" PRIu64 " probe hits cost the target about %s of CPU time\n", name,
			own->probe_hits, units_duration(own->probe_cost_ns).text);
	if (own->profile)
		print_heaviest(own->profile);
	if ((kind == KIND_CPU || kind == KIND_EVENT) && own->stacks < TRUSTED_SAMPLES)
		log_warning("too few %s samples to trust (%" PRIu64 "); record for longer, or raise -F", name,
			    own->stacks);
}

static void print_next_step(const struct summary *summary, const struct options *options)
{
	const char *quote = options->directory[strcspn(options->directory, " \t\"$&()*;<>?[\\`|")] ? "'" : "";
	enum kind first = KIND_CPU;

	while (first + 1 < KIND_COUNT && !summary->kinds[first].description.kind)
		first++;
	log_info("wrote %" PRIu64 " window%s to %s", summary->windows, summary->windows == 1 ? "" : "s",
		 options->directory);
	log_info("next: ebprof flame %s%s%s%s%s -o flame.html", quote, options->directory, quote,
		 first == KIND_CPU ? "" : " --kind ", first == KIND_CPU ? "" : kind_info(first)->name);
}

void summary_print(const struct summary *summary, const struct options *options)
{
	const char *file;
	json_t *unnamed;
	size_t shown = 0;

	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (summary->kinds[kind].description.kind)
			print_kind(&summary->kinds[kind], kind);
	json_object_foreach(summary->unnamed, file, unnamed)
		if (shown++ < SHOWN_FILES)
			log_info("unnamed frames in %s: %s", file,
				 json_string_value(json_object_get(unnamed, "advice")));
	if (!options->to_stdout)
		print_next_step(summary, options);
}
