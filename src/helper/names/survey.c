#include "helper/names/survey.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "helper/names/debug_file.h"

#define MAX_SEGMENTS 16
#define MAX_STAND_IN_BYTES (16 * GIB)

struct stand_in {
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS + 1];
	Elf64_Nhdr note;
	char note_owner[sizeof(ELF_NOTE_GNU)];
	uint8_t build_id[SECTIONS_MAX_ID_BYTES];
};

static Elf *open_elf(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
}

int survey_file(int fd, struct survey *ret)
{
	CLEANUP(elf_end) Elf *elf = open_elf(fd);
	if (!elf || elf_kind(elf) != ELF_K_ELF)
		return -ENOEXEC;

	struct survey survey = { .build_id = sections_hex_id(sections_build_id(elf)),
				 .has_code = sections_has(elf, ".text") };
	if (!*survey.build_id.text)
		return -ENOEXEC;

	/* The file that dwz makes may hold only strings. */
	if (debug_file_has_dwarf(elf) || sections_has(elf, ".debug_str"))
		survey.names = SURVEY_DWARF;
	else if (sections_has(elf, ".symtab"))
		survey.names = SURVEY_SYMBOLS;

	*ret = survey;
	return 0;
}

/* eu-strip keeps the program's own headers; objcopy empties the segments and moves them up. */
static bool keeps_offsets(Elf *elf)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			return segment.p_filesz == segment.p_memsz;
	return false;
}

/* Each segment takes the first offset after the one before that agrees with its address in the bits of a page.
 * Returns where the code ends. */
static uint64_t lay_out_segments(Elf *elf, struct stand_in *file, uint64_t *ret_certain_end)
{
	bool exact = keeps_offsets(elf);
	uint64_t end = 0;
	uint64_t code_end = 0;
	GElf_Phdr segment;

	*ret_certain_end = UINT64_MAX;
	for (int i = 0; file->header.e_phnum < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (!exact) {
			segment.p_offset = end + ((segment.p_vaddr - end) & (MAX(segment.p_align, 1) - 1));
			segment.p_filesz = segment.p_memsz;
			if (segment.p_flags & PF_W)
				*ret_certain_end = MIN(*ret_certain_end, segment.p_offset);
		}
		end = segment.p_offset + segment.p_filesz;
		if (segment.p_flags & PF_X) {
			file->segments[file->header.e_phnum++] = segment;
			code_end = end;
		}
	}
	return code_end;
}

static void add_build_id(struct stand_in *file, struct reader id)
{
	file->note = (Elf64_Nhdr){ .n_namesz = sizeof(ELF_NOTE_GNU), .n_descsz = id.size, .n_type = NT_GNU_BUILD_ID };
	memcpy(file->note_owner, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
	memcpy(file->build_id, id.bytes, id.size);
	file->segments[file->header.e_phnum++] = (Elf64_Phdr){
		.p_type = PT_NOTE,
		.p_offset = offsetof(struct stand_in, note),
		.p_filesz = sizeof(file->note) + sizeof(file->note_owner) + sizeof(file->build_id),
		.p_align = sizeof(uint32_t),
	};
}

int survey_make_stand_in(int debug_fd, uint64_t *ret_certain_end)
{
	CLEANUP(elf_end) Elf *elf = open_elf(debug_fd);
	struct reader id = sections_build_id(elf);
	struct stand_in file = { .header = sections_new_header() };
	uint64_t certain_end = 0;

	file.header.e_phoff = offsetof(struct stand_in, segments);
	uint64_t size = lay_out_segments(elf, &file, &certain_end);
	if (!*sections_hex_id(id).text || !size || size > MAX_STAND_IN_BYTES)
		return -ENOEXEC;
	add_build_id(&file, id);

	CLEANUP(close) int fd = memfd_create("stand-in", MFD_CLOEXEC);
	if (fd < 0 || ftruncate(fd, (off_t)size) || pwrite(fd, &file, sizeof(file), 0) < 0)
		return -errno;

	*ret_certain_end = certain_end;
	return TAKE_FD(fd);
}
