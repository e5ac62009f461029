/* Frames that no ELF file describes: CPython's, and those of code made at run time. One thread makes all calls. */
#pragma once

#include "abi/python.h"
#include "process/process.h"
#include "runtime/name.h"
#include "runtime/python_splice.h"
#include "target/io.h"
#include "unwind/frames.h"

#define RUNTIME_MISSING_FRAMES "[missing Python frames]"

struct runtimes_options {
	bool lines;
	bool jvm_maps;
	bool snapshots; /* see runtime/python_snapshot.h */
	struct target_io *io;

	/* The mapping's file, or NULL. It sets mapping->module_id, which stands for that file alone. */
	struct object *(*open)(struct process *process, struct mapping *mapping, void *context);
	/* Tells BPF where a process's interpreter is. */
	void (*publish)(uint32_t pid, const struct python_process *python, void *context);
	/* What the user should be told, once. */
	void (*note)(const char *text, void *context);
	void *context;
};

struct runtimes;

int runtimes_new(const struct runtimes_options *options, struct runtimes **ret);
void runtimes_free(struct runtimes *runtimes);
DEFINE_CLEANUP(struct runtimes *, runtimes_free)

/* For a target's mappings, one or all, as soon as they are known, so that even a short script is set up in time. */
void runtimes_see_mapping(struct runtimes *runtimes, struct process *process, struct mapping *mapping);
void runtimes_see_process(struct runtimes *runtimes, struct process *process);
void runtimes_forget(struct runtimes *runtimes, const struct process *process);

struct runtime_sample {
	struct process *process;
	uint64_t time_ns;
	const struct unwind_result *native;

	/* The interpreter's frames as BPF recorded them; or a thread that is still asleep, whose frames are read now.
	 */
	const void *record;
	size_t record_bytes;
	uint32_t sleeper_tid;
	uint64_t thread_pointer;
	uint64_t wait_start_ns; /* of a wait that ended at time_ns; else 0 */
};

struct runtime_stack {
	/* The leaf first. NULL if the native frames are all there is; if not, the stack must never be counted in the
	 * kernel. Valid until the next runtimes_see_stack(). */
	const struct splice_frame *frames;
	size_t count;
	bool is_truncated;
};

/* For every user stack. Returns 0 or -ENOMEM. */
int runtimes_see_stack(struct runtimes *runtimes, const struct runtime_sample *sample, struct runtime_stack *ret);

/* Of a SPLICE_PYTHON frame of the last stack. Names are valid until the next call. */
const struct runtime_name *runtimes_name_python(struct runtimes *runtimes, const struct splice_frame *frame);

/* Of JIT code that ran at that time; NULL if it has no name yet. A JVM names its code only now and then, so ask again
 * with is_last before giving up: that waits for a fresh map. */
const struct runtime_name *runtimes_name_jit(struct runtimes *runtimes, struct process *process, uint64_t address,
					     uint64_t time_ns, bool is_last);

struct runtime_advice {
	const char *runtime;
	char text[640];
};

/* Why a process's JIT code has no names, and what would give it some. process may be NULL. */
struct runtime_advice runtimes_advise(struct runtimes *runtimes, struct process *process);

/* Does what is due. Returns how long it may be until the next call. */
uint64_t runtimes_tick(struct runtimes *runtimes);

/* Drops all that can be read again. */
void runtimes_shed(struct runtimes *runtimes);
