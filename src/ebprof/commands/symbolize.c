#include <string.h>

#include "base/units.h"
#include "ebprof/convert.h"
#include "ebprof/debug_search.h"
#include "ebprof/input.h"
#include "ebprof/renaming.h"
#include "object/advice.h"

#define DWARF_BYTES (4 * GIB)
#define MAX_FILES_REPORTED 10

struct native_frame {
	const char *build_id;
	uint64_t offset;
	uint64_t start; /* set if the frame is to be named by its function's start instead */
	uint32_t id;
};

struct symbolizer {
	const struct profile *profile;
	struct debug_search *search;
	struct objects *objects;
	struct renaming *renaming;
	ARRAY(struct native_frame) frames; /* by build ID, then offset */
	size_t unnamed_count;
	size_t named_count;
	size_t without_id_count;
	size_t files_reported;
};

static void symbolizer_release_cleanup(struct symbolizer *symbolizer)
{
	renaming_free(symbolizer->renaming);
	objects_free(symbolizer->objects);
	debug_search_free(symbolizer->search);
	free(symbolizer->frames.items);
}

static int compare_frames(const void *left, const void *right)
{
	const struct native_frame *a = left;
	const struct native_frame *b = right;

	return strcmp(a->build_id, b->build_id) ?: (a->offset > b->offset) - (a->offset < b->offset);
}

static int list_native_frames(struct symbolizer *symbolizer)
{
	for (uint32_t id = 0; id < profile_frame_count(symbolizer->profile); id++) {
		struct frame frame = profile_frame(symbolizer->profile, id);
		if (frame.type != FRAME_USER)
			continue;

		symbolizer->unnamed_count += frame_is_unnamed(frame.name);
		if (!*frame.build_id || !frame.address)
			symbolizer->without_id_count += frame_is_unnamed(frame.name);
		else if (ARRAY_PUSH(symbolizer->frames,
				    (struct native_frame){ frame.build_id, frame.address, .id = id }))
			return -ENOMEM;
	}
	if (symbolizer->frames.count)
		qsort(symbolizer->frames.items, symbolizer->frames.count, sizeof(struct native_frame), compare_frames);
	return 0;
}

/* The number in "[libfoo.so.1+0x1a40]": an ELF address if the daemon wrote it, and else the frame's offset again. */
static uint64_t number_in_name(const char *name)
{
	const char *plus = strrchr(name, '+');
	return plus ? strtoull(plus + 1, NULL, 16) : 0;
}

static int offer_name(struct symbolizer *symbolizer, uint32_t id, const struct object_frame *frames, size_t count)
{
	symbolizer->named_count += count > 0;
	return renaming_offer(symbolizer->renaming, id, frames, count);
}

/* Where the offset cannot be trusted, the function's start still gives its name, though no inlines or line. */
static int name_by_start(struct symbolizer *symbolizer, struct object *object, uint32_t id, uint64_t start)
{
	const struct object_place *place = NULL;
	uint64_t offset = 0;

	if (!object_offset_of(object, start, &offset))
		return 0;

	int err = object_lookup(object, &offset, 1, &place);
	if (err || !place->frame_count)
		return err;
	return offer_name(symbolizer, id,
			  &(struct object_frame){ .function = place->frames[place->frame_count - 1].function }, 1);
}

static int name_by_offset(struct symbolizer *symbolizer, struct native_frame *native, const struct object_place *place,
			  uint64_t certain_end)
{
	const char *name = profile_frame(symbolizer->profile, native->id).name;
	bool certain = native->offset < certain_end;

	if (!frame_is_unnamed(name)) {
		bool agrees = place->frame_count && !strcmp(place->frames[place->frame_count - 1].function, name);
		return agrees && certain
			       ? renaming_offer(symbolizer->renaming, native->id, place->frames, place->frame_count)
			       : 0;
	}

	uint64_t number = number_in_name(name);
	uint64_t start = number == native->offset ? 0 : number;
	bool confirmed = start && (start == place->function_address || start == place->address);
	if (certain && (certain_end == UINT64_MAX || !start || confirmed))
		return offer_name(symbolizer, native->id, place->frames, place->frame_count);

	native->start = start;
	return 0;
}

static int name_frames(struct symbolizer *symbolizer, struct object *object, uint64_t certain_end,
		       struct native_frame *frames, size_t count)
{
	CLEANUP(free) uint64_t *offsets = calloc(count, sizeof(*offsets));
	const struct object_place *places = NULL;
	if (!offsets)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++)
		offsets[i] = frames[i].offset;

	int err = object_lookup(object, offsets, count, &places);
	for (size_t i = 0; i < count && !err; i++)
		err = name_by_offset(symbolizer, &frames[i], &places[i], certain_end);
	for (size_t i = 0; i < count && !err; i++)
		if (frames[i].start)
			err = name_by_start(symbolizer, object, frames[i].id, frames[i].start);
	return err;
}

static void report_notes(const char *path, unsigned notes)
{
	for (unsigned note = 1; note && note <= notes; note <<= 1)
		if ((notes & note) && advice_note_text(note))
			log_warning("%s: %s", path, advice_note_text(note));
}

static void report_unnamed(struct symbolizer *symbolizer, struct frame frame, size_t count, const char *advice)
{
	if (count && symbolizer->files_reported++ < MAX_FILES_REPORTED)
		log_warning("%s (build ID %s): %zu %s no name: %s", frame.module, frame.build_id, count,
			    count == 1 ? "address has" : "addresses have", advice);
}

/* Whatever is wrong with a file costs only its names. */
static int name_build(struct symbolizer *symbolizer, struct native_frame *frames, size_t count)
{
	struct frame first = profile_frame(symbolizer->profile, frames[0].id);
	CLEANUP(object_free) struct object *object = NULL;
	size_t named_before = symbolizer->named_count;
	size_t unnamed = 0;
	uint64_t certain_end = 0;

	int err = debug_search_open(symbolizer->search, symbolizer->objects, first.build_id, first.module, &object,
				    &certain_end);
	if (!err)
		err = name_frames(symbolizer, object, certain_end, frames, count);
	if (err == -ENOMEM)
		return err;

	for (size_t i = 0; i < count; i++)
		unnamed += frame_is_unnamed(profile_frame(symbolizer->profile, frames[i].id).name);
	unnamed -= symbolizer->named_count - named_before;
	if (err == -ENOENT)
		report_unnamed(
			symbolizer, first, unnamed,
			"no file of that build was found; give its directory with --debug-dir, or set DEBUGINFOD_URLS");
	else if (err)
		report_unnamed(symbolizer, first, unnamed, "the file of that build is damaged; fetch it again");
	else
		report_unnamed(symbolizer, first, unnamed, advice_for_unnamed(first.module, object_notes(object)).text);
	if (object)
		report_notes(first.module, object_notes(object));
	return 0;
}

static int name_all(struct symbolizer *symbolizer, struct profile **ret)
{
	int err = renaming_new(symbolizer->profile, &symbolizer->renaming) ?: list_native_frames(symbolizer);
	struct native_frame *frames = symbolizer->frames.items;

	for (size_t start = 0, end = 0; !err && start < symbolizer->frames.count; start = end) {
		while (end < symbolizer->frames.count && !strcmp(frames[end].build_id, frames[start].build_id))
			end++;
		err = name_build(symbolizer, frames + start, end - start);
	}
	return err ?: renaming_finish(symbolizer->renaming, ret);
}

static void report_totals(const struct symbolizer *symbolizer)
{
	if (symbolizer->files_reported > MAX_FILES_REPORTED)
		log_warning("%zu more files have addresses without a name",
			    symbolizer->files_reported - MAX_FILES_REPORTED);
	if (symbolizer->without_id_count && !symbolizer->frames.count)
		log_warning(
			"the input has no build IDs, and folded text never has; give the profile directory or its .pb.gz files");
	else if (symbolizer->without_id_count)
		log_warning("%zu unnamed addresses have no build ID; link their programs with -Wl,--build-id",
			    symbolizer->without_id_count);
	log_info("named %zu of %zu unnamed addresses", symbolizer->named_count, symbolizer->unnamed_count);
}

static int start_search(const struct invocation *invocation, struct debug_search **ret)
{
	CLEANUP(free) const char **directories = calloc(invocation->options.count + 1, sizeof(*directories));
	size_t count = 0;

	if (!directories)
		return -ENOMEM;
	ARRAY_FOREACH(given, invocation->options)
		if (!strcmp(given->option->name, "debug-dir"))
			directories[count++] = given->value;
	return debug_search_new(directories, count, ret);
}

/* --focus, --ignore and the hiding of frames wait until the frames have their names. */
static int load_named(const struct invocation *invocation, unsigned flags, struct profile **ret)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(symbolizer_release) struct symbolizer symbolizer = { 0 };
	struct objects_options options = { .lines = true, .unhurried = true, .dwarf_bytes = DWARF_BYTES };
	struct selection before = *invocation->selection;
	struct profile_filter after = { .focus = before.filter.focus,
					.ignore = before.filter.ignore,
					.hide_frames = before.filter.hide_frames,
					.is_hidden = before.filter.is_hidden,
					.hidden = before.filter.hidden,
					.flatten = flags & INPUT_FLAT };
	struct problem problem = { "out of memory" };
	struct profile *named = NULL;

	before.filter.focus = before.filter.ignore = before.filter.hide_frames = NULL;
	before.filter.hidden = 0;
	int err = start_search(invocation, &symbolizer.search)
			  ?: input_load(&before, invocation->arguments.items, invocation->arguments.count,
					flags & ~INPUT_FLAT, &profile);
	if (err)
		return err;

	symbolizer.profile = profile;
	err = objects_new(&options, &problem, &symbolizer.objects) ?: name_all(&symbolizer, &named) ?: profile_absorb(ret, named, &after, &problem);
	if (err)
		log_error("%s", problem.text);
	else
		report_totals(&symbolizer);
	return err;
}

static int run_symbolize(const struct invocation *invocation)
{
	return convert_with(invocation, load_named);
}

const struct command symbolize_command = {
	.name = "symbolize",
	.usage = "INPUT... [--debug-dir DIR]... [-o F.folded|F.pb.gz|F.speedscope.json]",
	.summary = "name frames later, by build ID, and add their inlines and lines",
	.examples = "  ebprof symbolize profiles --debug-dir build/ > named.folded\n"
		    "  ebprof symbolize cpu.pb.gz --debug-dir debug/ -o named.pb.gz\n"
		    "  DEBUGINFOD_URLS=https://debuginfod.debian.net ebprof symbolize profiles -o named.pb.gz\n",
	.notes = "It also looks in /usr/lib/debug and at each file's own path. INPUT is a profile directory or pprof,\n"
		 "since folded text has no build IDs. With DEBUGINFOD_URLS set, build IDs are sent to those servers.\n",
	.options =
		(const struct command_option[]){
			{ "debug-dir", 0, "DIR",
			  "holds debug files or unstripped builds, under any names; may repeat" },
			{ "output", 'o', "FILE", "its suffix picks the format; without it, folded text is printed" },
			{ 0 },
		},
	.selects = true,
	.min_arguments = 1,
	.run = run_symbolize,
};
