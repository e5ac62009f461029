#include "helper/names/debug_file.h"

#include <errno.h>
#include <lzma.h>
#include <stdarg.h>
#include <string.h>
#include <zlib.h>

#include "base/array.h"
#include "base/text.h"
#include "helper/elf/sections.h"

#define MAX_UNPACKED_BYTES (32 * MIB)
#define MAX_DECODER_BYTES (80 * MIB) /* what xz -9 asks for; only the part that the output fills is touched */
#define UNPACK_STEP_BYTES (64 * KIB)

/* How one file refers to another. Any part may be empty. */
struct link {
	const char *path;
	struct reader id;
	uint32_t checksum;
};

void debug_file_release(struct debug_file *file)
{
	elf_end(file->elf);
	file_map_release(&file->map);
	free(file->image);
	*file = (struct debug_file){ 0 };
}

bool debug_file_has_dwarf(Elf *elf)
{
	return sections_has(elf, ".debug_info") || sections_has(elf, ".zdebug_info");
}

static struct link read_debug_link(Elf *elf)
{
	struct reader section = sections_read(elf, ".gnu_debuglink");
	struct link link = { .path = reader_string(&section), .id = sections_build_id(elf) };

	reader_bytes(&section, -section.position % sizeof(link.checksum));
	link.checksum = reader_unsigned(&section, sizeof(link.checksum));
	if (section.failed || strchr(link.path, '/'))
		link.path = NULL;
	return link;
}

static struct link read_supplement_link(Elf *elf)
{
	struct reader section = sections_read(elf, ".gnu_debugaltlink");
	const char *path = reader_string(&section);

	if (!path)
		return (struct link){ 0 };
	return (struct link){ .path = path, .id = reader_of(section.bytes + section.position, reader_left(&section)) };
}

bool debug_file_needs_supplement(Elf *elf)
{
	return sections_has(elf, ".gnu_debugaltlink") || sections_has(elf, ".debug_sup");
}

void debug_file_add_candidate(struct names_candidates *candidates, const char *format, ...)
{
	if (candidates->count == NAMES_MAX_CANDIDATES)
		return;

	va_list arguments;
	va_start(arguments, format);
	int length = vsnprintf(candidates->paths[candidates->count], NAMES_MAX_TEXT, format, arguments);
	va_end(arguments);
	if (length > 0 && length < NAMES_MAX_TEXT)
		candidates->count++;
}

static void add_by_build_id(struct names_candidates *candidates, struct reader id)
{
	struct hex_id hex = sections_hex_id(id);

	if (*hex.text)
		debug_file_add_candidate(candidates, ".build-id/%.2s/%s.debug", hex.text, hex.text + 2);
}

/* With its last slash. */
static int directory_length(const char *path)
{
	return (int)(text_base_name(path) - path);
}

/* The places that gdb tries, then the top of a debug directory, where people drop files by hand. */
static void add_debug_candidates(struct names_candidates *candidates, struct link link, const char *path)
{
	int length = directory_length(path);

	add_by_build_id(candidates, link.id);
	if (link.path && *path == '/') {
		debug_file_add_candidate(candidates, "%.*s%s", length, path, link.path);
		debug_file_add_candidate(candidates, "%.*s.debug/%s", length, path, link.path);
		debug_file_add_candidate(candidates, "%.*s%s", length - 1, path + 1, link.path);
	}
	if (link.path)
		debug_file_add_candidate(candidates, "%s", link.path);
	else if (link.id.size)
		debug_file_add_candidate(candidates, "%s.debug", text_base_name(path));

	/* The unstripped build itself. */
	if (link.id.size)
		debug_file_add_candidate(candidates, "%s", text_base_name(path));
}

static void add_supplement_candidates(struct names_candidates *candidates, struct link link, const char *path)
{
	if (!link.path)
		return;

	add_by_build_id(candidates, link.id);

	/* Debian's links are absolute and Fedora's relative, and both lead into .dwz/ of the debug directory. */
	const char *shared = strstr(link.path, ".dwz/");
	if (shared)
		debug_file_add_candidate(candidates, "%s", shared);

	if (*link.path == '/') {
		debug_file_add_candidate(candidates, "%s", link.path);
	} else if (*path == '/') {
		debug_file_add_candidate(candidates, "%.*s%s", directory_length(path), path, link.path);
		debug_file_add_candidate(candidates, "%.*s.debug/%s", directory_length(path), path, link.path);
	}
	debug_file_add_candidate(candidates, "%s", text_base_name(link.path));
}

void debug_file_candidates(Elf *owner, enum names_role role, const char *path, struct names_candidates *ret)
{
	ret->count = 0;
	if (role == NAMES_ROLE_DEBUG)
		add_debug_candidates(ret, read_debug_link(owner), path);
	else
		add_supplement_candidates(ret, read_supplement_link(owner), path);
}

static uint32_t checksum_file(Elf *elf)
{
	size_t size = 0;
	const uint8_t *bytes = (const uint8_t *)elf_rawfile(elf, &size);

	return bytes ? crc32_z(0, bytes, size) : 0;
}

static bool belongs(Elf *elf, struct link link)
{
	struct reader id = sections_build_id(elf);

	if (link.id.size)
		return id.size == link.id.size && !memcmp(id.bytes, link.id.bytes, id.size);
	return link.path && checksum_file(elf) == link.checksum;
}

/* A link may well lead to the file itself, or to a copy, and that must not end the search. */
static bool adds_to(Elf *elf, Elf *owner)
{
	return (debug_file_has_dwarf(elf) && !debug_file_has_dwarf(owner)) ||
	       (sections_has(elf, ".symtab") && !sections_has(owner, ".symtab"));
}

int debug_file_open(Elf *owner, enum names_role role, int fd, struct debug_file *ret)
{
	CLEANUP(file_map_release) struct file_map map = { 0 };
	int err = file_map_open(fd, &map);
	if (err)
		return err;

	CLEANUP(elf_end) Elf *elf = elf_memory(map.bytes, map.size);
	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return -ENOEXEC;

	if (role == NAMES_ROLE_DEBUG && !adds_to(elf, owner))
		return -ENODATA;
	if (!belongs(elf, role == NAMES_ROLE_DEBUG ? read_debug_link(owner) : read_supplement_link(owner)))
		return -ESTALE;

	*ret = (struct debug_file){ .elf = TAKE(elf), .map = TAKE_OR(map, (struct file_map){ 0 }) };
	return 0;
}

static int unpack_xz(struct reader packed, size_t max_bytes, void **ret_bytes, size_t *ret_size)
{
	__attribute__((cleanup(lzma_end))) lzma_stream stream = { .next_in = packed.bytes, .avail_in = packed.size };
	CLEANUP(free) uint8_t *bytes = NULL;
	size_t capacity = 0;

	lzma_ret status = lzma_stream_decoder(&stream, MIN(MAX_DECODER_BYTES, max_bytes), 0);
	while (status == LZMA_OK) {
		if (stream.total_out >= MIN(MAX_UNPACKED_BYTES, max_bytes / 2))
			return -EFBIG;
		if (array_grow(&bytes, &capacity, stream.total_out + UNPACK_STEP_BYTES, 1))
			return -ENOMEM;
		stream.next_out = bytes + stream.total_out;
		stream.avail_out = UNPACK_STEP_BYTES;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	if (status == LZMA_MEMLIMIT_ERROR)
		return -EFBIG;
	if (status != LZMA_STREAM_END)
		return status == LZMA_MEM_ERROR ? -ENOMEM : -EBADMSG;

	*ret_size = stream.total_out;
	*ret_bytes = TAKE(bytes);
	return 0;
}

int debug_file_unpack(Elf *owner, size_t max_bytes, struct debug_file *ret)
{
	struct reader packed = sections_read(owner, ".gnu_debugdata");
	CLEANUP(free) void *image = NULL;
	size_t size = 0;

	if (!packed.size)
		return -ENOENT;

	int err = unpack_xz(packed, max_bytes, &image, &size);
	if (err)
		return err;

	CLEANUP(elf_end) Elf *elf = elf_memory(image, size);
	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return -EBADMSG;

	*ret = (struct debug_file){ .elf = TAKE(elf), .image = TAKE(image) };
	return 0;
}
