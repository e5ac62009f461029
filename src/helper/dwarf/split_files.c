#include "helper/dwarf/split_files.h"

#include <string.h>

#include "base/text.h"
#include "helper/dwarf/image.h"
#include "helper/dwarf/split_unit.h"
#include "helper/elf/sections.h"

#define MAX_WANTED 16384
#define INDEX_HEADER_BYTES 16
#define MAX_INDEX_COLUMNS 16
#define HIGH_HALF_SHIFT 32

/* A package's index has a column for each section but the strings, which all its units share. */
static const struct {
	const char *name;
	uint32_t column;
} section_kinds[SPLIT_SECTION_COUNT] = {
	[SPLIT_INFO] = { ".debug_info.dwo", 1 },
	[SPLIT_ABBREV] = { ".debug_abbrev.dwo", 3 },
	[SPLIT_STR_OFFSETS] = { ".debug_str_offsets.dwo", 6 },
	[SPLIT_RNGLISTS] = { ".debug_rnglists.dwo", 8 },
	[SPLIT_STR] = { ".debug_str.dwo", 0 },
};

struct split_state {
	/* Its place in `wanted`; and in `files`, counted from 1, or 0 if it has no file. */
	uint32_t wanted_index;
	uint32_t file_number;
};

static void split_file_release(struct split_file *file)
{
	for (size_t i = 0; i < SPLIT_SECTION_COUNT; i++)
		free(file->unpacked[i]);
	file_map_release(&file->map);
	*file = (struct split_file){ 0 };
}

void split_files_release(struct split_files *files)
{
	ARRAY_FOREACH(file, files->files)
		split_file_release(file);
	split_file_release(&files->package);
	free(files->files.items);
	free(files->wanted.items);
	table_release(&files->states);
	*files = (struct split_files){ 0 };
}

size_t split_files_bytes(const struct split_files *files)
{
	return files->unpacked_bytes + table_bytes(&files->states) + files->files.capacity * sizeof(struct split_file) +
	       files->wanted.capacity * sizeof(struct split_link);
}

/* 0 beyond the end. */
static uint64_t number_at(struct reader index, uint64_t offset, size_t size)
{
	reader_bytes(&index, offset);
	uint64_t value = reader_unsigned(&index, size);
	return index.failed ? 0 : value;
}

/* The unit's row, counted from 1, or 0. The index is a hash table of IDs, with the rows in a parallel table. */
static uint64_t find_row(struct reader index, uint64_t slots, uint64_t id)
{
	uint64_t rows_offset = INDEX_HEADER_BYTES + slots * sizeof(uint64_t), stride = id >> HIGH_HALF_SHIFT | 1;

	for (uint64_t tries = 0; tries < slots; tries++) {
		uint64_t slot = (id + tries * stride) & (slots - 1);
		uint64_t row = number_at(index, rows_offset + slot * sizeof(uint32_t), sizeof(uint32_t));
		if (!row || number_at(index, INDEX_HEADER_BYTES + slot * sizeof(uint64_t), sizeof(uint64_t)) == id)
			return row;
	}
	return 0;
}

/* DWARF 5, section 7.3.5.3. GNU's version 2 has the same layout. */
static bool find_in_package(const struct split_file *package, uint64_t id, struct split_sections *ret)
{
	const size_t word = sizeof(uint32_t);
	struct reader index = package->index;
	uint64_t columns = number_at(index, word, word), units = number_at(index, 2 * word, word);
	uint64_t slots = number_at(index, 3 * word, word), row = index.size ? find_row(index, slots, id) : 0;
	if (!row || row > units || columns > MAX_INDEX_COLUMNS)
		return false;

	/* A row of the columns' kinds, then one of offsets for each unit, then one of sizes for each. */
	uint64_t table = INDEX_HEADER_BYTES + slots * (sizeof(uint64_t) + word);
	*ret = (struct split_sections){ .parts[SPLIT_STR] = package->sections.parts[SPLIT_STR] };
	for (uint64_t column = 0; column < columns; column++) {
		uint64_t kind = number_at(index, table + column * word, word);
		uint64_t offset = number_at(index, table + (row * columns + column) * word, word);
		uint64_t size = number_at(index, table + ((units + row) * columns + column) * word, word);

		for (size_t i = 0; i < SPLIT_STR; i++) {
			struct reader whole = package->sections.parts[i];
			if (kind == section_kinds[i].column && size && offset + size <= whole.size)
				ret->parts[i] = reader_of(whole.bytes + offset, size);
		}
	}
	return true;
}

int split_files_find(struct split_files *files, const struct split_link *link, struct split_sections *ret)
{
	if (find_in_package(&files->package, link->id, ret))
		return 0;
	if (!files->states.key_size)
		files->states = TABLE_OF(uint64_t, struct split_state);

	struct split_state *state = table_find(&files->states, &link->id);
	if (state && state->file_number) {
		*ret = files->files.items[state->file_number - 1].sections;
		return 0;
	}
	if (state)
		return state->wanted_index < files->asked_count ? -ENOLINK : -EAGAIN;

	if (files->wanted.count >= MAX_WANTED)
		return -EFBIG;
	state = ARRAY_RESERVE(files->wanted, 1) ? NULL : table_insert(&files->states, &link->id, NULL);
	if (!state)
		return -ENOMEM;
	state->wanted_index = files->wanted.count;
	files->wanted.items[files->wanted.count++] = *link;
	return -EAGAIN;
}

bool split_files_has_wishes(const struct split_files *files)
{
	return files->asked_count < files->wanted.count;
}

/* A package beside the program or in a debug directory; else the unit's own file where it was built, or in either of
 * those places. */
static void list_candidates(const struct split_files *files, const struct split_link *link, const char *path,
			    struct names_candidates *ret)
{
	const char *base_name = text_base_name(link->name);

	if (!files->package.map.bytes) {
		debug_file_add_candidate(ret, "%s.dwp", path);
		debug_file_add_candidate(ret, "%s.dwp", text_base_name(path));
	}
	if (link->name[0] == '/')
		debug_file_add_candidate(ret, "%s", link->name);
	else if (link->directory && link->directory[0] == '/')
		debug_file_add_candidate(ret, "%s/%s", link->directory, link->name);
	debug_file_add_candidate(ret, "%.*s%s", (int)(text_base_name(path) - path), path,
				 link->name[0] == '/' ? base_name : link->name);
	debug_file_add_candidate(ret, "%.*s%s", (int)(text_base_name(path) - path), path, base_name);
	debug_file_add_candidate(ret, "%s", base_name);
}

void split_files_ask(struct split_files *files, const char *path, struct names_candidates *ret)
{
	struct split_sections unused;

	ret->count = 0;
	while (!ret->count && split_files_has_wishes(files)) {
		const struct split_link *link = &files->wanted.items[files->asked_count++];
		if (!find_in_package(&files->package, link->id, &unused))
			list_candidates(files, link, path, ret);
	}
}

static int read_file(int fd, size_t max_bytes, struct split_file *file, size_t *unpacked_bytes)
{
	int err = file_map_open(fd, &file->map);
	if (err)
		return err;

	/* The sections stay where they are in the mapping, after libelf's handle has gone. */
	CLEANUP(elf_end) Elf *elf = elf_memory(file->map.bytes, file->map.size);
	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return -ENOEXEC;
	for (size_t i = 0; i < SPLIT_SECTION_COUNT && !err; i++) {
		err = dwarf_image_section(elf, section_kinds[i].name, max_bytes - *unpacked_bytes,
					  &file->sections.parts[i], &file->unpacked[i]);
		*unpacked_bytes += file->unpacked[i] ? file->sections.parts[i].size : 0;
	}
	file->index = sections_read_in_place(elf, ".debug_cu_index");
	return err;
}

static int keep_file(struct split_files *files, uint64_t id, const struct split_file *file)
{
	struct split_sections sections = file->sections;
	struct split_state *state = table_find(&files->states, &id);

	if ((file->index.size && !find_in_package(file, id, &sections)) || !split_unit_is_in(&sections, id))
		return -ESTALE;
	if (file->index.size && files->package.map.bytes)
		return -ENODATA;
	if (file->index.size) {
		files->package = *file;
		return 0;
	}
	if (ARRAY_PUSH(files->files, *file))
		return -ENOMEM;
	state->file_number = files->files.count;
	return 0;
}

int split_files_attach(struct split_files *files, int fd, size_t max_bytes)
{
	struct split_file file = { 0 };
	size_t unpacked_bytes = 0;

	if (!files->asked_count)
		return -ENODATA;

	int err = read_file(fd, max_bytes, &file, &unpacked_bytes)
			  ?: keep_file(files, files->wanted.items[files->asked_count - 1].id, &file);
	if (err)
		split_file_release(&file);
	else
		files->unpacked_bytes += unpacked_bytes;
	return err;
}
