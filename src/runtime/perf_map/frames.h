/* The part of a runtime's ops that is the same wherever JIT code's names come from a file. */
#pragma once

#include "runtime/runtime.h"

/* The name as it was written, of code that ran there between the two times; or NULL. is_late: its window is ending, so
 * this is the last chance. */
typedef const char *jit_name_finder(struct runtime_instance *instance, uint64_t address, uint64_t first_ns,
				    uint64_t last_ns, bool is_late);

/* For splice, name_late and name. */
int jit_frames_name_all(struct runtime_instance *instance, jit_name_finder *find, const struct runtime_sample *sample,
			const struct runtime_stack *stack, struct runtime_stack *ret);
int jit_frames_name_late(struct runtime_instance *instance, jit_name_finder *find, uint64_t address, uint64_t time_ns,
			 struct runtime_stack *ret);
void jit_frames_tidy_name(struct runtime_instance *instance, const struct runtime_key *key, const void *written,
			  struct runtime_namer *namer);
