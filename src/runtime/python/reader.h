/* What is read from a Python process's memory in user space. */
#pragma once

#include "base/array.h"
#include "runtime/python/record.h"
#include "runtime/python/version.h"
#include "target/reader.h"

struct python_thread {
	uint64_t id;
	uint64_t state;
};

/* Spares a search of all threads for each one. A zeroed one is empty; free(threads.items) releases it. */
struct python_threads {
	ARRAY(struct python_thread) threads; /* by id */
	uint64_t read_ns;
};

/* Records the frames of a thread that is not running, as BPF does for one that is. `output` has room for
 * PYTHON_MAX_STACK_BYTES, aligned for a pointer. Returns the record's size. */
size_t python_read_stack(struct target_reader *memory, const struct python_process *process, uint64_t thread_pointer,
			 struct python_threads *index, void *output);

/* The same in two steps, for every thread. */
void python_read_threads(struct target_reader *memory, const struct python_process *process,
			 struct python_threads *index);
size_t python_read_state(struct target_reader *memory, const struct python_process *process,
			 struct python_thread thread, void *output);

bool python_read_string(struct target_reader *memory, const struct python_process *process, uint64_t string,
			struct python_text *ret);

/* The keys of a dictionary in 3.9 and 3.10, whose installed headers lack it. An index follows, and then the entries. */
struct python_old_dict_keys {
	uint64_t references;
	uint64_t slots;
	uint64_t lookup;
	uint64_t usable;
	uint64_t entry_count;
};

static inline uint64_t python_old_entries_offset(const struct python_old_dict_keys *keys)
{
	return sizeof(*keys) + keys->slots * (keys->slots <= UINT8_MAX ? sizeof(uint8_t) : sizeof(uint16_t));
}

/* A code object as a record saw it, which may since have been freed. */
struct python_code {
	struct python_code_item item;
	struct python_text name;
	struct python_text file;
};

#define PYTHON_MAX_LINE_TABLE_BYTES ((size_t)256 * 1024)

/* -ESTALE if the address no longer holds that code. The caller frees the table. */
int python_read_line_table(struct target_reader *memory, const struct python_process *process,
			   const struct python_version *version, const struct python_code *code, uint8_t **ret_table,
			   size_t *ret_size);

/* Before 3.11 only functions have qualified names. This finds the function whose code it is, if the class of its first
 * argument has it, directly or as a class method or property. */
bool python_read_method_name(struct target_reader *memory, const struct python_process *process,
			     const struct python_version *version, const struct python_code *code,
			     struct python_text *ret);
