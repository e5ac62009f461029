#include "helper/elf/vdso.h"

#include <dwarf.h>

#include "helper/elf/sections.h"

#define MAX_EXPORTS 64
#define MAX_FUNCTIONS 256

#define X86_ENDBR64 0xfa1e0ff3u
#define X86_JUMP_NEAR 0xe9
#define X86_JUMP_SHORT 0xeb
#define ARM64_HINT_MASK 0xfffff01fu
#define ARM64_HINT 0xd503201fu
#define ARM64_BRANCH_OPCODE 0x05
#define ARM64_BRANCH_BITS 26

/* The one form of .eh_frame_hdr that linkers write: its version, then the encodings of its three parts. */
#define FRAME_INDEX_FORM                                                                                               \
	(1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8 | DW_EH_PE_udata4 << 16 |                                         \
	 (DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24)
#define FRAME_ENTRY_SIZE_AT 12

static bool find_function_start(Elf *elf, uint64_t address, uint64_t *ret_start)
{
	struct section section;
	if (!sections_find(elf, ".eh_frame_hdr", &section))
		return false;

	struct reader index = sections_bytes(&section);
	if (reader_unsigned(&index, sizeof(uint32_t)) != FRAME_INDEX_FORM)
		return false;

	reader_bytes(&index, sizeof(uint32_t));
	uint64_t count = reader_unsigned(&index, sizeof(uint32_t));
	for (uint64_t i = 0; i < MIN(count, MAX_FUNCTIONS) && !index.failed; i++) {
		uint64_t start = section.header.sh_addr + reader_signed(&index, sizeof(int32_t));
		struct reader entry =
			sections_read_at(elf, section.header.sh_addr + reader_signed(&index, sizeof(int32_t)));
		reader_seek(&entry, FRAME_ENTRY_SIZE_AT);
		if (address - start < reader_unsigned(&entry, sizeof(uint32_t))) {
			*ret_start = start;
			return true;
		}
	}
	return false;
}

/* These return the distance from the start of the code to where it jumps, or 0. */
static int64_t jump_x86(struct reader code)
{
	if (reader_unsigned(&code, sizeof(uint32_t)) != X86_ENDBR64)
		code = reader_of(code.bytes, code.size);

	uint64_t opcode = reader_unsigned(&code, 1);
	if (opcode != X86_JUMP_NEAR && opcode != X86_JUMP_SHORT)
		return 0;

	int64_t distance = reader_signed(&code, opcode == X86_JUMP_NEAR ? sizeof(int32_t) : 1);
	return code.failed ? 0 : (int64_t)code.position + distance;
}

static int64_t jump_arm64(struct reader code)
{
	int64_t sign = INT64_C(1) << (ARM64_BRANCH_BITS - 1);
	uint32_t instruction = ARM64_HINT;

	while ((instruction & ARM64_HINT_MASK) == ARM64_HINT)
		instruction = reader_unsigned(&code, sizeof(instruction));
	if (instruction >> ARM64_BRANCH_BITS != ARM64_BRANCH_OPCODE)
		return 0;

	int64_t steps = ((instruction & (2 * sign - 1)) ^ sign) - sign;
	return (int64_t)code.position + (steps - 1) * (int64_t)sizeof(instruction);
}

bool vdso_at(Elf *elf, const struct symbols *symbols, uint64_t address, struct symbol *ret)
{
	struct symbol found = { 0 };
	uint64_t start = 0;
	GElf_Ehdr header;

	if (symbols->functions.list.count > MAX_EXPORTS || !gelf_getehdr(elf, &header) ||
	    !find_function_start(elf, address, &start))
		return false;

	ARRAY_FOREACH(range, symbols->functions.list) {
		struct reader code = sections_read_at(elf, range->start);
		struct symbol export;

		code.size = MIN(code.size, range->size);
		int64_t distance = header.e_machine == EM_AARCH64 ? jump_arm64(code) : jump_x86(code);
		if (range->start + distance != start || !symbols_at(symbols, range->start, &export) ||
		    !symbols_is_vdso_name(export.name))
			continue;
		if (found.name && found.name != export.name)
			return false;
		found = (struct symbol){ .name = export.name, .start = start };
	}

	if (found.name)
		*ret = found;
	return found.name;
}
