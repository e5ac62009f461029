#include "ebprof/naming.h"

#include <string.h>

#include "base/units.h"
#include "ebprof/debug_search.h"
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

/* A build that has been looked for. */
struct build {
	struct object *object;
	uint64_t certain_end;
	int err;
	bool was_reported;
};

struct naming {
	bool only_unnamed;
	struct debug_search *search;
	struct objects *objects;
	struct intern build_ids;
	ARRAY(struct build) builds;
	/* These three are of the profile in hand. */
	const struct profile *profile;
	struct renaming *renaming;
	ARRAY(struct native_frame) frames; /* by build ID, then offset */
	size_t unnamed_count;
	size_t named_count;
	size_t without_id_count;
	size_t files_reported;
};

int naming_new(const char *const *directories, size_t count, bool only_unnamed, struct naming **ret)
{
	CLEANUP(naming_free) struct naming *naming = calloc(1, sizeof(*naming));

	int err = naming ? debug_search_new(directories, count, &naming->search) : -ENOMEM;
	if (err)
		return err;
	naming->only_unnamed = only_unnamed;
	*ret = TAKE(naming);
	return 0;
}

void naming_free(struct naming *naming)
{
	if (!naming)
		return;
	ARRAY_FOREACH(build, naming->builds)
		object_free(build->object);
	free(naming->builds.items);
	intern_release(&naming->build_ids);
	objects_free(naming->objects);
	debug_search_free(naming->search);
	free(naming->frames.items);
	free(naming);
}

static int compare_frames(const void *left, const void *right)
{
	const struct native_frame *a = left;
	const struct native_frame *b = right;

	return strcmp(a->build_id, b->build_id) ?: (a->offset > b->offset) - (a->offset < b->offset);
}

static int list_native_frames(struct naming *naming)
{
	for (uint32_t id = 0; id < profile_frame_count(naming->profile); id++) {
		struct frame frame = profile_frame(naming->profile, id);
		if (frame.type != FRAME_USER || (naming->only_unnamed && !frame_is_unnamed(frame.name)))
			continue;

		naming->unnamed_count += frame_is_unnamed(frame.name);
		if (!*frame.build_id || !frame.address)
			naming->without_id_count += frame_is_unnamed(frame.name);
		else if (ARRAY_PUSH(naming->frames, (struct native_frame){ frame.build_id, frame.address, .id = id }))
			return -ENOMEM;
	}
	if (naming->frames.count)
		qsort(naming->frames.items, naming->frames.count, sizeof(struct native_frame), compare_frames);
	return 0;
}

/* The number in "[libfoo.so.1+0x1a40]": an ELF address if the daemon wrote it, and else the frame's offset again. */
static uint64_t number_in_name(const char *name)
{
	const char *plus = strrchr(name, '+');
	return plus ? strtoull(plus + 1, NULL, 16) : 0;
}

static int offer_name(struct naming *naming, uint32_t id, const struct object_frame *frames, size_t count)
{
	naming->named_count += count > 0;
	/* The one address that thinning kept of a function says nothing of its inlines and lines. */
	if (count && profile_description(naming->profile)->is_thinned)
		return renaming_offer(naming->renaming, id,
				      &(struct object_frame){ .function = frames[count - 1].function }, 1);
	return renaming_offer(naming->renaming, id, frames, count);
}

/* Where the offset cannot be trusted, the function's start still gives its name, though no inlines or line. */
static int name_by_start(struct naming *naming, struct object *object, uint32_t id, uint64_t start)
{
	const struct object_place *place = NULL;
	uint64_t offset = 0;

	if (!object_offset_of(object, start, &offset))
		return 0;

	int err = object_lookup(object, &offset, 1, &place);
	if (err || !place->frame_count)
		return err;
	return offer_name(naming, id,
			  &(struct object_frame){ .function = place->frames[place->frame_count - 1].function }, 1);
}

static int name_by_offset(struct naming *naming, struct native_frame *native, const struct object_place *place,
			  uint64_t certain_end)
{
	const char *name = profile_frame(naming->profile, native->id).name;
	bool certain = native->offset < certain_end;

	if (!frame_is_unnamed(name)) {
		bool agrees = place->frame_count && !strcmp(place->frames[place->frame_count - 1].function, name);
		return agrees && certain
			       ? renaming_offer(naming->renaming, native->id, place->frames, place->frame_count)
			       : 0;
	}

	uint64_t number = number_in_name(name);
	uint64_t start = number == native->offset ? 0 : number;
	bool confirmed = start && (start == place->function_address || start == place->address);
	if (certain && (certain_end == UINT64_MAX || !start || confirmed))
		return offer_name(naming, native->id, place->frames, place->frame_count);

	native->start = start;
	return 0;
}

static int name_frames(struct naming *naming, struct object *object, uint64_t certain_end, struct native_frame *frames,
		       size_t count)
{
	CLEANUP(free) uint64_t *offsets = calloc(count, sizeof(*offsets));
	const struct object_place *places = NULL;
	if (!offsets)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++)
		offsets[i] = frames[i].offset;

	int err = object_lookup(object, offsets, count, &places);
	for (size_t i = 0; i < count && !err && debug_search_attach_split(naming->search, object); i++)
		err = object_lookup(object, offsets, count, &places);
	for (size_t i = 0; i < count && !err; i++)
		err = name_by_offset(naming, &frames[i], &places[i], certain_end);
	for (size_t i = 0; i < count && !err; i++)
		if (frames[i].start)
			err = name_by_start(naming, object, frames[i].id, frames[i].start);
	return err;
}

static void report_notes(const char *path, unsigned notes)
{
	for (unsigned note = 1; note && note <= notes; note <<= 1)
		if ((notes & note) && advice_note_text(note))
			log_warning("%s: %s", path, advice_note_text(note));
}

static void report_unnamed(struct naming *naming, struct frame frame, size_t count, const char *advice)
{
	if (count && naming->files_reported++ < MAX_FILES_REPORTED)
		log_warning("%s (build ID %s): %zu %s no name: %s", frame.module, frame.build_id, count,
			    count == 1 ? "address has" : "addresses have", advice);
}

static struct build *find_build(struct naming *naming, struct frame frame)
{
	uint32_t index = 0;

	if (ARRAY_RESERVE(naming->builds, 1) ||
	    intern_add(&naming->build_ids, frame.build_id, strlen(frame.build_id), &index))
		return NULL;

	struct build *build = &naming->builds.items[index];
	if (index == naming->builds.count) {
		naming->builds.count++;
		*build = (struct build){ .was_reported = naming->only_unnamed };
		build->err = debug_search_open(naming->search, naming->objects, frame.build_id, frame.module,
					       &build->object, &build->certain_end);
	}
	return build;
}

/* Whatever is wrong with a file costs only its names. */
static int name_build(struct naming *naming, struct native_frame *frames, size_t count)
{
	struct frame first = profile_frame(naming->profile, frames[0].id);
	struct build *build = find_build(naming, first);
	size_t named_before = naming->named_count;
	size_t unnamed = 0;

	int err = build ? build->err : -ENOMEM;
	if (!err)
		err = name_frames(naming, build->object, build->certain_end, frames, count);
	if (err == -ENOMEM)
		return err;
	if (TAKE_OR(build->was_reported, true))
		return 0;

	const struct object *object = build->object;
	for (size_t i = 0; i < count; i++)
		unnamed += frame_is_unnamed(profile_frame(naming->profile, frames[i].id).name);
	unnamed -= naming->named_count - named_before;
	if (err == -ENOENT)
		report_unnamed(
			naming, first, unnamed,
			"no file of that build was found; give its directory with --debug-dir, or set DEBUGINFOD_URLS");
	else if (err)
		report_unnamed(naming, first, unnamed, "the file of that build is damaged; fetch it again");
	else
		report_unnamed(naming, first, unnamed, advice_for_unnamed(first.module, object_notes(object)).text);
	if (object)
		report_notes(first.module, object_notes(object));
	return 0;
}

static int name_all(struct naming *naming, struct profile **ret)
{
	int err = renaming_new(naming->profile, &naming->renaming);
	struct native_frame *frames = naming->frames.items;

	for (size_t start = 0, end = 0; !err && start < naming->frames.count; start = end) {
		while (end < naming->frames.count && !strcmp(frames[end].build_id, frames[start].build_id))
			end++;
		err = name_build(naming, frames + start, end - start);
	}
	return err ?: renaming_finish(naming->renaming, ret);
}

void naming_report(const struct naming *naming)
{
	if (naming->files_reported > MAX_FILES_REPORTED)
		log_warning("%zu more files have addresses without a name",
			    naming->files_reported - MAX_FILES_REPORTED);
	if (naming->without_id_count && !naming->frames.count)
		log_warning(
			"the input has no build IDs, and folded text never has; give the profile directory or its .pb.gz files");
	else if (naming->without_id_count)
		log_warning("%zu unnamed addresses have no build ID; link their programs with -Wl,--build-id",
			    naming->without_id_count);
	log_info("named %zu of %zu unnamed addresses", naming->named_count, naming->unnamed_count);
}

int naming_apply(struct naming *naming, struct profile **profile, struct problem *problem)
{
	struct objects_options options = { .lines = true, .unhurried = true, .dwarf_bytes = DWARF_BYTES };
	struct problem cause = { "out of memory" };
	struct profile *named = NULL;

	naming->profile = *profile;
	naming->frames.count = 0;
	int err = list_native_frames(naming);
	if (!err && !naming->frames.count)
		return 0;
	if (!err && !naming->objects)
		err = objects_new(&options, &cause, &naming->objects);
	if (!err)
		err = name_all(naming, &named);
	renaming_free(TAKE(naming->renaming));
	if (err)
		return problem_set(problem, err, "%s", cause.text);
	profile_free(TAKE_OR(*profile, named));
	return 0;
}
