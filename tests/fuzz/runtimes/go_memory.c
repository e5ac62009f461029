/* The input is a Go process's memory: its layout, goroutines and peers are read from it. It is then tried as code. */
#include <elf.h>
#include <string.h>

#include "base/cleanup.h"
#include "runtime/go/goroutine.h"
#include "runtime/go/peer.h"

#define GOROUTINES 4

struct memory {
	struct target_reader reader;
	const uint8_t *bytes;
	size_t size;
};

/* Addresses wrap around, so that every pointer leads somewhere. */
static bool read_target(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	const struct memory *memory = (const struct memory *)reader;

	for (size_t i = 0; i < MIN(size, 4 * KIB); i++)
		((uint8_t *)ret)[i] = memory->bytes[(address + i) % memory->size];
	return size <= 4 * KIB && address % UINT8_MAX != 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory memory = { { .read = read_target }, data, size };
	struct go_file file = { .of_list = { { 0, 64 }, .count = 2 }, .of_reasons = { { 128 }, .count = 1 } };
	struct go_layout layout;
	go_stack_bytes stacks = { 0 };
	if (!size)
		return 0;

	if (!go_layout_read(&memory.reader, &file, 0, &layout))
		for (enum go_field field = 0; field < GO_FIELD_COUNT; field++)
			layout.offsets[field] = field * sizeof(uint64_t);
	for (uint64_t i = 0; i < GOROUTINES; i++) {
		struct go_goroutine goroutine = { .memo.address = i * GO_GOROUTINE_BYTES };
		go_goroutine_read(&memory.reader, &layout, &goroutine, &stacks);
		if (goroutine.reason >= GO_MAX_REASONS || goroutine.stack_start + goroutine.stack_size > stacks.count)
			abort();
	}
	free(stacks.items);

	for (enum go_method method = 0; method < GO_METHOD_COUNT; method++)
		if (strlen(go_peer_read(&memory.reader, method, 0).text) >= GO_PEER_BYTES)
			abort();
	return 0;
}
