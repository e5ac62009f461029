#include "machine/references.h"

#include <string.h>

/* x86-64: a mov or lea, relative to the next instruction, perhaps with a REX prefix. */
#define X86_BYTES 6
#define X86_REX_MASK 0xf0
#define X86_REX 0x40
#define X86_LOAD 0x8b
#define X86_LEA 0x8d
#define X86_MODE_MASK 0xc7
#define X86_RELATIVE 0x05

/* arm64: adrp puts a page in a register, and a later instruction adds the place in it. */
#define ARM_REGISTERS 32
#define ARM_ADRP_MASK 0x9f000000
#define ARM_ADRP 0x90000000
#define ARM_OPERATION_MASK 0xffc00000
#define ARM_ADD 0x91000000
#define ARM_LOAD 0xf9400000
#define ARM_LOAD_HALF 0xb9400000
#define ARM_PAGE_BITS 12
#define BITS(word, first, count) ((word) >> (first) & ((UINT64_C(1) << (count)) - 1))
#define ARM_PAGES(word) (BITS(word, 29, 2) | BITS(word, 5, 19) << 2)
#define ARM_PAGES_SIGN (UINT64_C(1) << 20)
#define ARM_RESULT(word) BITS(word, 0, 5)
#define ARM_BASE(word) BITS(word, 5, 5)
#define ARM_OFFSET(word) BITS(word, 10, 12)

/* These two give 0 if the instruction refers to nothing. */
static uint64_t decode_x86(const uint8_t *bytes, size_t size, uint64_t address)
{
	bool has_prefix = (bytes[0] & X86_REX_MASK) == X86_REX;
	const uint8_t *rest = bytes + has_prefix;
	int32_t distance;

	if (size - has_prefix != X86_BYTES || (rest[0] != X86_LOAD && rest[0] != X86_LEA) ||
	    (rest[1] & X86_MODE_MASK) != X86_RELATIVE)
		return 0;
	memcpy(&distance, rest + X86_BYTES - sizeof(distance), sizeof(distance));
	return address + size + distance;
}

static uint64_t decode_arm64(const uint8_t *bytes, uint64_t address, uint64_t pages[ARM_REGISTERS])
{
	uint32_t word;
	memcpy(&word, bytes, sizeof(word));

	if ((word & ARM_ADRP_MASK) == ARM_ADRP) {
		pages[ARM_RESULT(word)] =
			(address >> ARM_PAGE_BITS) + (ARM_PAGES(word) ^ ARM_PAGES_SIGN) - ARM_PAGES_SIGN;
		return 0;
	}

	uint32_t operation = word & ARM_OPERATION_MASK;
	uint64_t page = pages[ARM_BASE(word)];
	size_t unit = operation == ARM_ADD         ? 1
		      : operation == ARM_LOAD      ? sizeof(uint64_t)
		      : operation == ARM_LOAD_HALF ? sizeof(uint32_t)
						   : 0;
	if (unit)
		pages[ARM_RESULT(word)] = 0;
	return unit && page ? (page << ARM_PAGE_BITS) + ARM_OFFSET(word) * unit : 0;
}

void references_add(const struct machine *machine, struct code code, struct references *found)
{
	uint64_t pages[ARM_REGISTERS] = { 0 };
	struct instruction instruction;

	for (size_t at = 0; at < code.after && found->count < REFERENCES_MAX; at += instruction.size) {
		struct code here = { code.bytes + at, code.before + at, code.after - at, code.address + at };
		if (!machine->decode || !machine->decode(here, &instruction))
			break;

		uint64_t address = machine->has_link_register ? decode_arm64(here.bytes, here.address, pages)
							      : decode_x86(here.bytes, instruction.size, here.address);
		if (address)
			found->addresses[found->count++] = address;
		if (instruction.flow == FLOW_CALL && !found->first_call)
			found->first_call = instruction.target;
	}
}
