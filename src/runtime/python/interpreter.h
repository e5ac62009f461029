/* What is kept for each Python process, as its instance's state. */
#pragma once

#include "runtime/python/file.h"
#include "runtime/python/reader.h"
#include "runtime/python/snapshot.h"

struct python_interpreter {
	struct python_file file; /* with the process's addresses */
	uint64_t found_ns;
	struct python_threads threads;
	struct python_snapshot *snapshot;
	/* Of the stack that was spliced last; see runtime/python/thread_name.h. */
	uint64_t thread_object;
};
