/* Where the calls of a set of functions go and where they end, as the helper reads it from their machine code. */
#pragma once

#include <stdint.h>

#define FLOW_MAX_ENTRIES 32
#define FLOW_MAX_EXITS 224
#define FLOW_MAX_INNER_CALLS 1023

enum flow_exit_kind {
	FLOW_EXIT_RETURN,
	/* A tail call of memset, or of a function in another file, whose own return instructions are not listed. */
	FLOW_EXIT_JUMP,
};

struct flow_exit {
	uint64_t address;
	uint32_t kind;
	/* Bit N is set if a call of entry N can end here. */
	uint32_t entries;
};

/* It crosses from the helper as plain bytes. All addresses are the file's own. */
struct flow_facts {
	/* Bit N is set if entry N may tail-call another entry, or code that cannot be followed. */
	uint32_t tail_callers;
	uint32_t exit_count;
	uint64_t inner_call_count;
	struct flow_exit exits[FLOW_MAX_EXITS];
	/* Sorted return addresses: of the calls by which an entry, while it runs, may reach an entry or another file.
	 */
	uint64_t inner_calls[FLOW_MAX_INNER_CALLS];
};
