/* How a walk reads and writes in user space; access.bpf.h is the same for BPF. */
#pragma once

#include "runtime/script/abi.h"
#include "target/reader.h"

#define SCRIPT_PART static

struct script_memory {
	struct target_reader *reader;
	void *output; /* RUNTIME_MAX_RECORD_BYTES, aligned */
};

static inline const struct script_memory *script_memory_of(const struct script_walk *walk)
{
	return (const struct script_memory *)(uintptr_t)walk->context;
}

/* 0 if all of it was read. */
static inline int script_read(const struct script_walk *walk, void *ret, size_t size, uint64_t address)
{
	return size && !target_read(script_memory_of(walk)->reader, address, ret, size);
}

/* As bpf_probe_read_user_str(): the length with its NUL, which is at most `size`, or a negative number. */
long script_read_string(const struct script_walk *walk, void *ret, size_t size, uint64_t address);

static inline __u8 *script_output(const struct script_walk *walk)
{
	return script_memory_of(walk)->output;
}
