#include "runtime/go/file.h"

#include <elf.h>
#include <errno.h>

/* x86-64: a 64-bit mov or lea, relative to the next instruction. */
#define X86_BYTES 7
#define X86_PREFIX_MASK 0xfb
#define X86_PREFIX 0x48
#define X86_LOAD 0x8b
#define X86_LEA 0x8d
#define X86_MODE_MASK 0xc7
#define X86_RELATIVE 0x05

/* arm64: adrp gives a page, and the next instruction the place in it. */
#define ARM_BYTES 4
#define ARM_ADRP_MASK 0x9f000000
#define ARM_ADRP 0x90000000
#define ARM_OFFSET_MASK 0xffc00000
#define ARM_ADD 0x91000000
#define ARM_LOAD 0xf9400000
#define ARM_PAGE_BITS 12
#define BITS(word, first, count) ((word) >> (first) & ((UINT64_C(1) << (count)) - 1))
#define ARM_PAGES(word) (BITS(word, 29, 2) | BITS(word, 5, 19) << 2)
#define ARM_PAGES_SIGN (UINT64_C(1) << 20)
#define ARM_OFFSET(word) BITS(word, 10, 12)

static const char *const method_names[GO_METHOD_COUNT] = {
	[GO_SOCKET_READ] = "net.(*netFD).Read",
	[GO_SOCKET_READ_FROM] = "net.(*netFD).readFrom",
	[GO_SOCKET_WRITE] = "net.(*netFD).Write",
	[GO_SOCKET_ACCEPT] = "net.(*netFD).accept",
	[GO_HTTP_ROUND_TRIP] = "net/http.(*persistConn).roundTrip",
};

/* These two give 0 if the instruction refers to nothing. */
static uint64_t decode_x86(struct reader code, uint64_t address)
{
	const uint8_t *head = reader_bytes(&code, X86_BYTES - sizeof(int32_t));
	int64_t distance = reader_signed(&code, sizeof(int32_t));

	if (code.failed || (head[0] & X86_PREFIX_MASK) != X86_PREFIX || (head[1] != X86_LOAD && head[1] != X86_LEA) ||
	    (head[2] & X86_MODE_MASK) != X86_RELATIVE)
		return 0;
	return address + X86_BYTES + distance;
}

static uint64_t decode_arm64(struct reader code, uint64_t address)
{
	uint32_t first = reader_unsigned(&code, ARM_BYTES), second = reader_unsigned(&code, ARM_BYTES);
	uint32_t operation = second & ARM_OFFSET_MASK;

	if ((first & ARM_ADRP_MASK) != ARM_ADRP || (operation != ARM_ADD && operation != ARM_LOAD))
		return 0;

	uint64_t page = (address >> ARM_PAGE_BITS) + (ARM_PAGES(first) ^ ARM_PAGES_SIGN) - ARM_PAGES_SIGN;
	return (page << ARM_PAGE_BITS) + ARM_OFFSET(second) * (operation == ARM_LOAD ? sizeof(uint64_t) : 1);
}

void go_find_references(struct reader code, uint64_t address, uint16_t machine, struct go_references *references)
{
	for (size_t at = 0; references->count < GO_MAX_REFERENCES && reader_seek(&code, at);
	     at += machine == EM_AARCH64 ? ARM_BYTES : 1) {
		uint64_t target = (machine == EM_AARCH64 ? decode_arm64 : decode_x86)(code, address + at);
		if (target)
			references->addresses[references->count++] = target;
	}
}

/* Returns the function's address, or 0. */
static uint64_t read_references(struct object *object, const char *function, struct go_references *references)
{
	uint8_t code[OBJECT_MAX_READ_BYTES];
	struct object_symbol symbol;

	if (object_find_symbol(object, function, &symbol))
		return 0;

	size_t size = MIN(symbol.size, sizeof(code));
	if (!object_read(object, symbol.address, code, size))
		go_find_references(reader_of(code, size), symbol.address, object_facts(object)->machine, references);
	return symbol.address;
}

int go_file_read(struct object *object, struct problem *problem, struct go_file *ret)
{
	const struct object_facts *facts = object_facts(object);
	struct go_file file = { 0 };

	if (!facts->is_go)
		return -ENOENT;
	if (facts->is_64_bit) {
		file.code = read_references(object, "runtime.allgadd", &file.of_list);
		/* The second has the first inlined, unless the program was built for debugging. */
		read_references(object, "runtime.waitReason.String", &file.of_reasons);
		read_references(object, "runtime.goroutineheader", &file.of_reasons);
	}
	if (!file.of_list.count || !file.of_reasons.count)
		return problem_set(problem, -ENOTSUP,
				   "goroutines are read only in 64-bit programs of Go 1.18 or newer");

	for (enum go_method method = 0; method < GO_METHOD_COUNT; method++)
		if (object_find_symbol(object, method_names[method], &file.methods[method]))
			file.methods[method] = (struct object_symbol){ 0 };
	*ret = file;
	return 0;
}
