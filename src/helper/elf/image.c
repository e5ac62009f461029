#include "helper/elf/image.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>

#include "helper/elf/sections.h"

static void add_segment(struct outline *outline, const GElf_Phdr *header)
{
	if (header->p_flags & PF_W) {
		outline->data_start = outline->data_end ? outline->data_start : header->p_vaddr;
		outline->data_end = header->p_vaddr + header->p_memsz;
	}
	if (outline->segment_count == OUTLINE_MAX_SEGMENTS || header->p_offset >= outline->file_bytes)
		return;

	outline->segments[outline->segment_count++] = (struct segment){
		.offset = header->p_offset,
		.address = header->p_vaddr,
		.size = MIN(header->p_filesz, outline->file_bytes - header->p_offset),
		.executable = header->p_flags & PF_X,
	};
}

static void read_soname(struct image *image, uint64_t dynamic_address)
{
	struct object_facts *facts = &image->outline.facts;
	struct reader entries = image_read(image, dynamic_address);
	size_t word_bytes = facts->is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t);
	uint64_t strings = 0, name = 0, tag;

	while ((tag = reader_unsigned(&entries, word_bytes)) != DT_NULL) {
		uint64_t value = reader_unsigned(&entries, word_bytes);
		if (tag == DT_STRTAB)
			strings = value;
		else if (tag == DT_SONAME)
			name = value;
	}

	struct reader text = image_read(image, strings + name);
	const char *soname = strings && name ? reader_string(&text) : NULL;
	if (soname)
		snprintf(facts->soname, sizeof(facts->soname), "%s", soname);
}

static void read_build_id(struct image *image)
{
	struct reader id = sections_build_id(image->elf);

	for (size_t i = 0; i < id.size && id.size <= OBJECT_MAX_BUILD_ID_BYTES; i++)
		snprintf(image->outline.facts.build_id + 2 * i, sizeof("ff"), "%02x", id.bytes[i]);
}

int image_init(struct image *image, Elf *elf)
{
	GElf_Ehdr header;
	size_t file_bytes, header_count;

	/* Padding too, since the outline is sent as bytes. */
	memset(image, 0, sizeof(*image));
	image->elf = elf;
	image->bytes = (const uint8_t *)elf_rawfile(elf, &file_bytes);
	if (!image->bytes || !gelf_getehdr(elf, &header) || elf_getphdrnum(elf, &header_count))
		return -ENOEXEC;
	if ((header.e_type != ET_EXEC && header.e_type != ET_DYN) || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;

	image->entry = header.e_entry;
	image->outline.file_bytes = file_bytes;
	image->outline.facts.machine = header.e_machine;
	image->outline.facts.is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	image->machine = machine_find(header.e_machine, image->outline.facts.is_64_bit);

	uint64_t dynamic_address = 0;
	GElf_Phdr segment;
	for (size_t i = 0; i < header_count && gelf_getphdr(elf, (int)i, &segment); i++) {
		if (segment.p_type == PT_LOAD)
			add_segment(&image->outline, &segment);
		else if (segment.p_type == PT_DYNAMIC)
			dynamic_address = segment.p_vaddr;
		else if (segment.p_type == PT_GNU_EH_FRAME)
			image->fde_table_address = segment.p_vaddr;
	}
	if (dynamic_address)
		read_soname(image, dynamic_address);
	read_build_id(image);
	return 0;
}

void image_place_in_archive(struct image *image, uint64_t member_offset)
{
	image->bytes -= member_offset;
	image->outline.file_bytes += member_offset;
	image->outline.facts.member_offset = member_offset;
	for (size_t i = 0; i < image->outline.segment_count; i++)
		image->outline.segments[i].offset += member_offset;
}

struct reader image_read(const struct image *image, uint64_t address)
{
	const struct segment *segment = outline_at_address(&image->outline, address);
	if (!segment)
		return reader_of(image->bytes, 0);

	uint64_t before = address - segment->address;
	return reader_of(image->bytes + segment->offset + before, segment->size - before);
}

struct code image_code(const struct image *image, uint64_t address)
{
	const struct segment *segment = outline_at_address(&image->outline, address);
	if (!segment || !segment->executable)
		segment = outline_at_address(&image->outline, address - 1);
	if (!segment || !segment->executable)
		return (struct code){ .bytes = image->bytes, .address = address };

	uint64_t before = address - segment->address;
	return (struct code){ image->bytes + segment->offset + before, before, segment->size - before, address };
}

bool image_decode(const struct image *image, uint64_t address, struct instruction *ret)
{
	return image->machine->decode && image->machine->decode(image_code(image, address), ret);
}

bool image_has_idiom(const struct image *image, uint64_t address, enum idiom idiom)
{
	return image->machine->is_idiom && image->machine->is_idiom(image_code(image, address), idiom);
}
