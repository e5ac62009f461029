#include "helper/elf/plt.h"

#include <string.h>

#include "base/text.h"
#include "helper/elf/sections.h"

#define X86_ENDBR64 "\xf3\x0f\x1e\xfa"
#define X86_MOVE_TO_R11D "\x41\xbb"
#define X86_BND_PREFIX "\xf2"
#define X86_JUMP_THROUGH_SLOT "\xff\x25"
#define X86_PUSH "\x68"
#define X86_SHORT_STUB_BYTES 8
#define X86_LONG_STUB_BYTES 16

#define ARM64_INSTRUCTION_BYTES 4
#define ARM64_MAX_STUB_BYTES 24
#define ARM64_BTI_C 0xd503245fu
#define ARM64_ADRP_MASK 0x9f00001fu
#define ARM64_ADRP_X16 0x90000010u
#define ARM64_LDR_MASK 0xffc003ffu
#define ARM64_LDR_X17_FROM_X16 0xf9400211u
#define ARM64_PAGE_BYTES 4096

struct stub {
	uint64_t start;
	uint64_t slot;
};

static bool consume(struct reader *code, const char *bytes)
{
	size_t size = strlen(bytes);
	return reader_left(code) >= size && !memcmp(code->bytes + code->position, bytes, size) &&
	       reader_bytes(code, size);
}

static bool slot_by_number(Elf *elf, uint32_t number, uint64_t *ret_slot)
{
	struct section section;
	GElf_Rela relocation;

	if (number > INT32_MAX || !sections_find(elf, ".rela.plt", &section) ||
	    !gelf_getrela(elf_getdata(section.handle, NULL), (int)number, &relocation))
		return false;
	*ret_slot = relocation.r_offset;
	return true;
}

static bool decode_x86_at(Elf *elf, const struct section *plt, uint64_t offset, struct stub *ret)
{
	struct reader code = sections_bytes(plt);
	if (!reader_seek(&code, offset))
		return false;

	ret->start = plt->header.sh_addr + offset;

	/* With branch tracking, lazy binding has a second stub, which holds only the relocation's number. */
	if (consume(&code, X86_ENDBR64) && consume(&code, X86_PUSH))
		return slot_by_number(elf, reader_unsigned(&code, sizeof(uint32_t)), &ret->slot) && !code.failed;

	if (consume(&code, X86_MOVE_TO_R11D))
		reader_bytes(&code, sizeof(uint32_t));
	consume(&code, X86_BND_PREFIX);
	if (!consume(&code, X86_JUMP_THROUGH_SLOT))
		return false;

	int64_t distance = reader_signed(&code, sizeof(int32_t));
	ret->slot = plt->header.sh_addr + code.position + distance;
	return !code.failed;
}

static bool decode_x86(Elf *elf, const struct section *plt, uint64_t offset, struct stub *ret)
{
	return decode_x86_at(elf, plt, offset - offset % X86_SHORT_STUB_BYTES, ret) ||
	       decode_x86_at(elf, plt, offset - offset % X86_LONG_STUB_BYTES, ret);
}

static uint32_t instruction_at(const struct section *plt, uint64_t offset)
{
	struct reader code = sections_bytes(plt);
	return reader_seek(&code, offset) ? reader_unsigned(&code, ARM64_INSTRUCTION_BYTES) : 0;
}

static uint64_t bit_field(uint32_t instruction, int lowest, int width)
{
	return instruction >> lowest & ((1u << width) - 1);
}

static uint64_t arm64_slot(uint64_t address, uint32_t adrp, uint32_t ldr)
{
	enum {
		PAGES_LOW_AT = 29,
		PAGES_LOW_BITS = 2,
		PAGES_HIGH_AT = 5,
		PAGES_HIGH_BITS = 19,
		WORDS_AT = 10,
		WORDS_BITS = 12,
	};
	uint64_t sign = UINT64_C(1) << (PAGES_HIGH_BITS + PAGES_LOW_BITS - 1);
	uint64_t pages = bit_field(adrp, PAGES_HIGH_AT, PAGES_HIGH_BITS) << PAGES_LOW_BITS |
			 bit_field(adrp, PAGES_LOW_AT, PAGES_LOW_BITS);

	return (address / ARM64_PAGE_BYTES + (pages ^ sign) - sign) * ARM64_PAGE_BYTES +
	       bit_field(ldr, WORDS_AT, WORDS_BITS) * sizeof(uint64_t);
}

/* A stub is: perhaps bti c, then adrp x16, ldr x17, and up to three instructions more. */
static bool decode_arm64(const struct section *plt, uint64_t offset, struct stub *ret)
{
	offset -= offset % ARM64_INSTRUCTION_BYTES;
	if (instruction_at(plt, offset) == ARM64_BTI_C)
		offset += ARM64_INSTRUCTION_BYTES;

	for (uint64_t back = 0; back < ARM64_MAX_STUB_BYTES; back += ARM64_INSTRUCTION_BYTES) {
		uint64_t at = offset - back;
		uint32_t adrp = instruction_at(plt, at);
		uint32_t ldr = instruction_at(plt, at + ARM64_INSTRUCTION_BYTES);
		if ((adrp & ARM64_ADRP_MASK) != ARM64_ADRP_X16)
			continue;

		bool guarded = instruction_at(plt, at - ARM64_INSTRUCTION_BYTES) == ARM64_BTI_C;
		ret->start = plt->header.sh_addr + at - (guarded ? ARM64_INSTRUCTION_BYTES : 0);
		ret->slot = arm64_slot(plt->header.sh_addr + at, adrp, ldr);
		return (ldr & ARM64_LDR_MASK) == ARM64_LDR_X17_FROM_X16;
	}
	return false;
}

static bool find_stub(Elf *elf, uint64_t address, struct stub *ret)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(elf, &header))
		return false;

	for (struct section section = { 0 }; sections_next(elf, &section);) {
		uint64_t offset = address - section.header.sh_addr;
		if (offset >= section.header.sh_size ||
		    !(text_starts_with(section.name, ".plt") || !strcmp(section.name, ".iplt")))
			continue;
		if (header.e_machine == EM_X86_64)
			return decode_x86(elf, &section, offset, ret);
		return header.e_machine == EM_AARCH64 && decode_arm64(&section, offset, ret);
	}
	return false;
}

static const char *relocation_target(Elf *elf, const struct symbols *symbols, const struct section *section,
				     const GElf_Rela *relocation)
{
	uint32_t type = GELF_R_TYPE(relocation->r_info);
	Elf_Scn *table = elf_getscn(elf, section->header.sh_link);
	struct symbol resolver;
	GElf_Shdr header;
	GElf_Sym entry;

	/* An ifunc of the file's own: the addend is its resolver, which carries the function's name. */
	if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE)
		return symbols_at(symbols, relocation->r_addend, &resolver) ? resolver.name : NULL;

	if (!gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(relocation->r_info), &entry))
		return NULL;
	return elf_strptr(elf, header.sh_link, entry.st_name);
}

/* From the end, because a large file starts with a great many relative relocations. */
static bool find_relocation(const struct section *section, uint64_t slot, GElf_Rela *ret)
{
	Elf_Data *data = elf_getdata(section->handle, NULL);
	size_t count = data ? MIN(data->d_size / sizeof(Elf64_Rela), INT32_MAX) : 0;

	while (count-- && gelf_getrela(data, (int)count, ret))
		if (ret->r_offset == slot)
			return true;
	return false;
}

bool plt_at(Elf *elf, const struct symbols *symbols, uint64_t address, struct symbol *ret)
{
	static const char *const relocation_sections[] = { ".rela.plt", ".rela.iplt", ".rela.dyn", ".rela" };
	struct stub stub;

	if (!find_stub(elf, address, &stub))
		return false;

	for (size_t i = 0; i < LENGTH(relocation_sections); i++) {
		struct section section;
		GElf_Rela relocation;
		if (!sections_find(elf, relocation_sections[i], &section) ||
		    !find_relocation(&section, stub.slot, &relocation))
			continue;

		const char *name = relocation_target(elf, symbols, &section, &relocation);
		if (!name || !*name)
			return false;
		*ret = (struct symbol){ .name = name, .start = stub.start };
		return true;
	}
	return false;
}
