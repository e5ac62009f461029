#include "helper/dwarf/inlines.h"

#include <string.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/table.h"
#include "helper/dwarf/budget.h"
#include "helper/dwarf/digest.h"
#include "helper/dwarf/image.h"
#include "helper/dwarf/name.h"
#include "helper/dwarf/place.h"
#include "helper/dwarf/scopes.h"
#include "helper/dwarf/units.h"
#include "helper/elf/sections.h"

/* About half a second of decoding. */
#define MAX_PACED_UNIT_BYTES (32 * MIB)
/* Up to these sizes a file is decoded whatever the time, so that load or a huge neighbour costs it no inlines. */
#define UNPACED_IMAGE_BYTES (12 * MIB)
#define UNPACED_DECODED_BYTES (4 * MIB)
#define MIN_CACHE_BYTES (4 * MIB)
/* What libdw keeps until its handle is closed, by estimate. */
#define LIBDW_BYTES_PER_DECODED_UNIT (16 * KIB)
#define LIBDW_BYTES_PER_SPLIT_UNIT (32 * KIB)
#define LIBDW_BYTES_PER_LINE 64

enum {
	SOURCE_MAIN,
	SOURCE_SUPPLEMENT,
	SOURCE_COUNT,
};

struct source {
	Elf *elf;
	struct debug_file image;
	Dwarf *dwarf;
};

struct decoded_unit {
	int err;
	bool scopes_read;
	bool has_namespaces;
	bool has_split_scopes;
	struct dwarf_scopes scopes;
	/* It is a skeleton, and the file with the rest has yet to be asked for. */
	bool awaits_split_file;
	/* These are zeroed when libdw's handle is closed. If there is a split unit, the scopes are of that. */
	Dwarf_Die entry;
	struct split_unit *split;
};

struct inlines {
	struct names_options options;
	struct source sources[SOURCE_COUNT];
	struct dwarf_units units;
	size_t image_bytes;
	size_t charged_bytes;
	uint64_t decoded_bytes; /* ever */
	struct split_files split_files;
	bool lacks_split_file;

	struct table decoded; /* Dwarf_Off -> struct decoded_unit */
	size_t scope_bytes;

	/* These go with libdw's handle, and closing it is the only way to free what libdw keeps. */
	struct table function_names; /* address of an entry -> const char * */
	struct intern strings;
	size_t libdw_bytes;

	struct dwarf_digest digest;
	/* The digest has taken the place of all the above, or has failed and is not tried again. */
	bool is_digested;
	bool has_digest_failed;
};

static size_t cache_bytes(const struct inlines *inlines)
{
	return table_bytes(&inlines->decoded) + inlines->scope_bytes + table_bytes(&inlines->function_names) +
	       intern_bytes(&inlines->strings) + inlines->libdw_bytes;
}

static void update_charge(struct inlines *inlines)
{
	budget_charge(inlines->options.budget, &inlines->charged_bytes,
		      inlines->image_bytes + split_files_bytes(&inlines->split_files) +
			      dwarf_units_bytes(&inlines->units) + cache_bytes(inlines) +
			      dwarf_digest_bytes(&inlines->digest));
}

static void forget_units(struct inlines *inlines)
{
	TABLE_FOREACH(struct decoded_unit, unit, &inlines->decoded) {
		dwarf_scopes_release(&unit->scopes);
		split_unit_free(unit->split);
	}
	table_release(&inlines->decoded);
	inlines->scope_bytes = 0;
}

static void close_dwarf(struct inlines *inlines)
{
	TABLE_FOREACH(struct decoded_unit, unit, &inlines->decoded) {
		unit->entry = (Dwarf_Die){ 0 };
		split_unit_free(TAKE(unit->split));
	}
	table_release(&inlines->function_names);
	intern_release(&inlines->strings);
	inlines->libdw_bytes = 0;

	for (int i = 0; i < SOURCE_COUNT; i++)
		dwarf_end(TAKE(inlines->sources[i].dwarf));
	inlines->units.dwarf = NULL;
}

static int open_dwarf(struct inlines *inlines)
{
	for (int i = 0; i < SOURCE_COUNT && inlines->sources[i].elf; i++) {
		struct source *source = &inlines->sources[i];
		source->dwarf = dwarf_begin_elf(source->image.elf ?: source->elf, DWARF_C_READ, NULL);
		if (!source->dwarf)
			return -EBADMSG;
	}

	inlines->units.dwarf = inlines->sources[SOURCE_MAIN].dwarf;
	if (inlines->sources[SOURCE_SUPPLEMENT].dwarf)
		dwarf_setalt(inlines->units.dwarf, inlines->sources[SOURCE_SUPPLEMENT].dwarf);
	dwarf_units_restart(&inlines->units);
	return 0;
}

static int inflate_sources(struct inlines *inlines)
{
	uint64_t bytes[SOURCE_COUNT] = { 0 };

	for (int i = 0; i < SOURCE_COUNT && inlines->sources[i].elf; i++) {
		bytes[i] = dwarf_image_bytes(inlines->sources[i].elf, inlines->options.lines);
		inlines->image_bytes += bytes[i];
	}
	if (!budget_admits(inlines->options.budget, inlines->image_bytes))
		return -EFBIG;
	if (inlines->image_bytes > UNPACED_IMAGE_BYTES && !budget_has_time(inlines->options.budget))
		return -ETIME;

	int err = 0;
	uint64_t started_ns = clock_monotonic_ns();
	for (int i = 0; i < SOURCE_COUNT && !err; i++)
		if (bytes[i])
			err = dwarf_image_build(inlines->sources[i].elf, inlines->options.lines,
						&inlines->sources[i].image);
	budget_spend_time(inlines->options.budget, started_ns);
	return err;
}

int inlines_open(Elf *elf, Elf *supplement, const struct names_options *options, struct inlines **ret)
{
	CLEANUP(inlines_free) struct inlines *inlines = calloc(1, sizeof(*inlines));
	if (!inlines)
		return -ENOMEM;

	inlines->options = *options;
	inlines->sources[SOURCE_MAIN].elf = elf;
	inlines->sources[SOURCE_SUPPLEMENT].elf = supplement;
	inlines->decoded = TABLE_OF(Dwarf_Off, struct decoded_unit);
	inlines->function_names = TABLE_OF(void *, const char *);

	int err = inflate_sources(inlines) ?: open_dwarf(inlines);
	if (err)
		return err;

	update_charge(inlines);
	*ret = TAKE(inlines);
	return 0;
}

static void release_dwarf(struct inlines *inlines)
{
	forget_units(inlines);
	close_dwarf(inlines);
	for (int i = 0; i < SOURCE_COUNT; i++)
		debug_file_release(&inlines->sources[i].image);
	dwarf_units_release(&inlines->units);
	inlines->image_bytes = 0;
}

void inlines_free(struct inlines *inlines)
{
	if (!inlines)
		return;

	release_dwarf(inlines);
	dwarf_digest_release(&inlines->digest);
	split_files_release(&inlines->split_files);
	budget_charge(inlines->options.budget, &inlines->charged_bytes, 0);
	free(inlines);
}

bool inlines_digest(struct inlines *inlines, uint64_t until_ns)
{
	if (!inlines->image_bytes || inlines->image_bytes > UNPACED_IMAGE_BYTES || inlines->options.lines ||
	    inlines->has_digest_failed || !inlines->units.dwarf)
		return true;

	int err = dwarf_digest_continue(&inlines->digest, &inlines->units, until_ns);
	if (dwarf_digest_bytes(&inlines->digest) > inlines->image_bytes)
		err = -EFBIG;
	inlines->is_digested = !err;
	inlines->has_digest_failed = err && err != -EAGAIN;
	if (inlines->has_digest_failed)
		dwarf_digest_release(&inlines->digest);

	if (inlines->is_digested) {
		release_dwarf(inlines);
	} else {
		close_dwarf(inlines);
		open_dwarf(inlines);
	}
	update_charge(inlines);
	return err != -EAGAIN;
}

static int read_scopes(struct inlines *inlines, struct dwarf_unit *unit, struct decoded_unit *decoded)
{
	if (inlines->options.budget->paced && unit->size > MAX_PACED_UNIT_BYTES)
		return -EFBIG;

	Dwarf_Die *entry = decoded->split ? split_unit_entry(decoded->split) : &unit->entry;
	int err = dwarf_scopes_read(&decoded->scopes, entry, decoded->split);
	if (err) {
		dwarf_scopes_release(&decoded->scopes);
		return err;
	}

	decoded->scopes_read = true;
	decoded->has_namespaces = dwarf_name_has_namespaces(entry);
	inlines->scope_bytes += dwarf_scopes_bytes(&decoded->scopes);
	return 0;
}

/* Without its other half a skeleton still has its lines. */
static int open_split_unit(struct inlines *inlines, struct dwarf_unit *unit, struct decoded_unit *decoded)
{
	struct split_sections sections;
	struct split_link link;

	if (!split_unit_link(&unit->entry, &link))
		return 0;

	int err = split_files_find(&inlines->split_files, &link, &sections);
	decoded->awaits_split_file = err == -EAGAIN;
	inlines->lacks_split_file |= err == -ENOLINK;
	if (err)
		return err == -EAGAIN || err == -ENOLINK ? 0 : err;

	/* Until the file came, the scopes were read from the skeleton. */
	if (!decoded->has_split_scopes && decoded->scopes_read) {
		inlines->scope_bytes -= dwarf_scopes_bytes(&decoded->scopes);
		dwarf_scopes_release(&decoded->scopes);
		decoded->scopes_read = false;
	}
	decoded->has_split_scopes = true;
	unit->size += sections.parts[SPLIT_INFO].size;
	inlines->libdw_bytes += LIBDW_BYTES_PER_SPLIT_UNIT;
	return split_unit_open(&sections, &unit->entry, link.id, &decoded->split);
}

static int decode_unit(struct inlines *inlines, Dwarf_Off offset, struct decoded_unit *decoded)
{
	struct dwarf_unit unit;
	int err = dwarf_units_open(&inlines->units, offset, &unit) ?: open_split_unit(inlines, &unit, decoded);
	if (!err && !decoded->scopes_read)
		err = read_scopes(inlines, &unit, decoded);
	if (err)
		return err;

	Dwarf_Lines *lines = NULL;
	size_t line_count = 0;
	if (inlines->options.lines && !dwarf_getsrclines(&unit.entry, &lines, &line_count))
		inlines->libdw_bytes += line_count * LIBDW_BYTES_PER_LINE;
	inlines->libdw_bytes += LIBDW_BYTES_PER_DECODED_UNIT;
	inlines->decoded_bytes += unit.size;
	decoded->entry = unit.entry;
	return 0;
}

/* A file may fill half the budget, and less while others are using it. Scopes are small and slow to read, so they go
 * last. */
static int make_room(struct inlines *inlines)
{
	const struct names_budget *budget = inlines->options.budget;
	size_t bytes = cache_bytes(inlines);

	if (bytes < budget->max_bytes / 2 &&
	    (budget->used_bytes < budget->max_bytes || bytes < MIN(MIN_CACHE_BYTES, budget->max_bytes / 16)))
		return 0;

	if (inlines->scope_bytes > bytes / 2)
		forget_units(inlines);
	close_dwarf(inlines);
	return open_dwarf(inlines);
}

static int find_unit(struct inlines *inlines, uint64_t address, struct decoded_unit **ret)
{
	Dwarf_Off offset = 0;
	int err = dwarf_units_find(&inlines->units, address, &offset);
	if (err)
		return err;

	struct decoded_unit *unit = table_find(&inlines->decoded, &offset);
	bool has_had_answer = unit && unit->awaits_split_file && !split_files_has_wishes(&inlines->split_files);
	if (!unit || (!unit->err && (!unit->entry.addr || has_had_answer))) {
		bool may_decode =
			inlines->decoded_bytes < UNPACED_DECODED_BYTES || budget_has_time(inlines->options.budget);
		err = may_decode ? make_room(inlines) : -ETIME;
		if (err)
			return err;

		unit = table_insert(&inlines->decoded, &offset, NULL);
		if (!unit)
			return -ENOMEM;

		uint64_t started_ns = clock_monotonic_ns();
		unit->err = decode_unit(inlines, offset, unit);
		budget_spend_time(inlines->options.budget, started_ns);
	}

	*ret = unit;
	return unit->err;
}

/* All inlined copies of a function refer to one entry, so its name is worked out once. */
static int name_function(struct inlines *inlines, const struct decoded_unit *unit, Dwarf_Die *entry, const char **ret)
{
	Dwarf_Die origin = dwarf_name_origin(entry);
	const char **name = table_insert(&inlines->function_names, &origin.addr, NULL);
	if (!name)
		return -ENOMEM;

	char text[NAMES_MAX_TEXT];
	if (!*name && dwarf_name_write(&origin, unit->has_namespaces, text, sizeof(text))) {
		*name = intern_string(&inlines->strings, text);
		if (!*name)
			return -ENOMEM;
	}

	*ret = *name;
	return 0;
}

static int place_frame(struct inlines *inlines, struct decoded_unit *unit, struct dwarf_place place,
		       struct names_frame *frame)
{
	char path[NAMES_MAX_TEXT];

	if (!dwarf_place_write_path(&unit->entry, place, path, sizeof(path)))
		return 0;

	frame->file = intern_string(&inlines->strings, path);
	frame->line = place.line;
	return frame->file ? 0 : -ENOMEM;
}

/* A frame's place is where it calls the frame within it. Past the limit, the innermost frames are left out. */
static int read_frames(struct inlines *inlines, struct decoded_unit *unit, uint64_t address, struct names_frames *ret)
{
	const struct dwarf_scope *scope = dwarf_scopes_find(&unit->scopes, address, &ret->function_start);
	struct dwarf_place place = { 0 };

	if (inlines->options.lines && address >= unit->scopes.discarded_end)
		place = dwarf_place_of_address(&unit->entry, address);
	if (!scope) {
		ret->frames[ret->count++] = (struct names_frame){ 0 };
		return place_frame(inlines, unit, place, ret->frames);
	}

	Dwarf *dwarf = unit->split ? dwarf_cu_getdwarf(split_unit_entry(unit->split)->cu) : inlines->units.dwarf;
	for (;; scope = &unit->scopes.list.items[scope->caller]) {
		Dwarf_Die entry;
		if (!dwarf_offdie(dwarf, scope->entry, &entry))
			return -EBADMSG;

		if (scope->depth < NAMES_MAX_FRAMES) {
			struct names_frame *frame = &ret->frames[ret->count++];
			*frame = (struct names_frame){ .inlined = scope->depth };
			int err = name_function(inlines, unit, &entry, &frame->function)
					  ?: place_frame(inlines, unit, place, frame);
			if (err || !frame->inlined)
				return err;
			if (!frame->function)
				return -EBADMSG;
		}
		if (inlines->options.lines)
			place = dwarf_place_of_call(&unit->entry, &entry);
	}
}

int inlines_lookup(struct inlines *inlines, uint64_t address, struct names_frames *ret)
{
	struct decoded_unit *unit = NULL;

	if (inlines->is_digested)
		return dwarf_digest_lookup(&inlines->digest, address, ret);
	if (!inlines->units.dwarf)
		return -EBADMSG;

	ret->count = 0;
	int err = find_unit(inlines, address, &unit) ?: read_frames(inlines, unit, address, ret);
	update_charge(inlines);
	return err;
}

struct split_files *inlines_split_files(struct inlines *inlines)
{
	return &inlines->split_files;
}

bool inlines_lacks_split_file(const struct inlines *inlines)
{
	return inlines->lacks_split_file;
}
