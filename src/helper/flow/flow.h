/* Follows the branches and calls of machine code, so that --alloc can tell nested calls and see results without return
 * probes. Only code that the entries can reach is decoded, so a probe never lands in data or inside an instruction. */
#pragma once

#include "helper/rules/fde.h"
#include "wire/flow.h"

struct flow_question {
	const uint64_t *entries;
	size_t entry_count;
	/* 0 if the file has none. It is called so often that its return instructions must not be probed. */
	uint64_t memset_address;
};

/* -E2BIG: there is too much code, or the answer does not fit. -EILSEQ: an entry's own code cannot be decoded. */
int flow_follow(const struct fde_index *fdes, const struct flow_question *question, struct flow_facts *ret);
