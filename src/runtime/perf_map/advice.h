/* Which runtime made a process's JIT code, and how to get names for it. */
#pragma once

#include "runtime/perf_map/source.h"
#include "runtime/runtime.h"

/* Which of a runtime's functions are sure to set up the frame pointer. */
enum jit_linking {
	JIT_LINKS_UNKNOWN,
	JIT_LINKS_CALLERS, /* those that make calls */
	JIT_LINKS_ALL,
};

struct jit_runtime {
	const char *name;
	const char *files[3]; /* how the names of its program or library begin */
	const char *cure;
	bool is_jvm;
	enum jit_linking linking; /* a JVM's depends on its flags */
};

/* Never NULL. ret_mapping is the runtime's own file, or NULL if it is not a known one. */
const struct jit_runtime *jit_advice_find_runtime(struct process *process, struct mapping **ret_mapping);

/* source may be NULL. */
struct runtime_advice jit_advice_give(const struct jit_runtime *runtime, const struct jit_source *source,
				      bool is_too_large);
