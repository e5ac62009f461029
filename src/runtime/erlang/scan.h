/* The state of a walk; walk.h has the walk itself. */
#pragma once

#include "runtime/erlang/abi.h"

/* Frames have items of their own here, so script_add_frame() is not used. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include "runtime/script/walk.h"
#pragma GCC diagnostic pop

#define ERLANG_WORD sizeof(__u64)
#define ERLANG_CHUNK_WORDS 64
#define ERLANG_CHUNK_BYTES (ERLANG_CHUNK_WORDS * ERLANG_WORD)
#define ERLANG_RECENT_FRAMES 64

struct erlang_scan {
	struct erlang_module_table modules;
	/* The results of the last search, and of the reads that followed it. */
	struct erlang_range module;
	__u64 function_count;
	__u64 function_index;
	struct erlang_range function;
	struct erlang_name name;
	struct erlang_atom atom;
	struct erlang_line_table lines;
	struct erlang_range pair;
	__u64 text_bytes;

	/* Where the leaf function may be, in the order to try. Each is the address of a byte of an instruction. */
	__u64 leaves[4];
	/* The next word of the stack, and the part that `words` holds. */
	__u64 next;
	__u64 chunk_start;
	__u64 chunk_end;
	__u32 chunks;
	/* The head has only a bound for the end of the stack. */
	__u32 seeks_end;
	/* The newest frame. */
	__u64 last_address;
	__u32 last_item;
	__u32 last_slot;

	/* Items by a hash of their address, so that a recursion is looked up once. */
	__u16 recent[ERLANG_RECENT_FRAMES];
	__u64 words[ERLANG_CHUNK_WORDS];
};

/* It is too large for the cursor, so it takes the end of the room for the record. */
#define ERLANG_SCAN_START (RUNTIME_MAX_RECORD_BYTES - sizeof(struct erlang_scan))
#define ERLANG_LAST_ITEM (ERLANG_SCAN_START - sizeof(struct script_stack) - SCRIPT_STEP_BYTES)

/* Begins a part of the walk. Only in BPF can either be NULL. */
#define ERLANG_STATE(walk, failure)                                                                                    \
	__u8 *output = (walk) ? script_output(walk) : NULL;                                                            \
	if (!output)                                                                                                   \
		return failure;                                                                                        \
	__attribute__((unused)) struct erlang_head *head = (void *)(output + sizeof(struct script_stack));             \
	__attribute__((unused)) struct erlang_scan *scan = (void *)(output + ERLANG_SCAN_START);                       \
	__attribute__((unused)) const struct erlang_process *process =                                                 \
		SCRIPT_OWN(struct erlang_process, (walk)->settings)

#define ERLANG_READ(walk, variable, address) (!script_read(walk, &(variable), sizeof(variable), address))

SCRIPT_INLINE bool erlang_is_on_stack(const struct erlang_head *head, __u64 address)
{
	return address >= head->heap_top && address <= head->heap_end && address % ERLANG_WORD == 0;
}
