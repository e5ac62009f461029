/* Frames that no ELF file describes: those of interpreters, and of code made at run time. This is the side that the
 * resolver sees; runtime/runtime.h is the side that a runtime sees.
 *
 * Calls marked "blocks" may wait for a target or the helper. Those for one process must not overlap. The other calls
 * may be made at any time. */
#pragma once

#include "abi/runtimes.h"
#include "process/process.h"
#include "profile/frame.h"
#include "profile/labels.h"
#include "target/io.h"
#include "unwind/repeats.h"

struct runtimes_options {
	bool lines;
	/* A runtime may be signalled and asked for the names of its code. */
	bool may_ask;
	/* The frames of waiting threads should be read now and then, in case they are freed before the wait ends. */
	bool snapshots;
	/* For all caches together, if they should be smaller than usual; else 0. */
	size_t max_bytes;
	/* Tasks that have no thread should be polled; see runtime/polls.h. */
	bool polls;
	struct target_io *io;

	/* The mapping's file, or NULL. It sets mapping->module_id, which stands for that file alone. */
	struct object *(*open)(struct process *process, struct mapping *mapping, void *context);
	void (*publish)(uint32_t pid, const struct process_config *config, void *context);
	/* What the user should be told. */
	void (*note)(const char *text, void *context);
	void *context;

	/* For tests: ops by runtime ID, to use in place of the table's. */
	const struct runtime_ops *const *table;
};

struct runtimes;

int runtimes_new(const struct runtimes_options *options, struct runtimes **ret);
void runtimes_free(struct runtimes *runtimes);
DEFINE_CLEANUP(struct runtimes *, runtimes_free)

/* Blocks. For a target's mappings, one or all, as soon as they are known, so that even a short script is set up in
 * time. */
void runtimes_see_mapping(struct runtimes *runtimes, struct process *process, struct mapping *mapping);
void runtimes_see_process(struct runtimes *runtimes, struct process *process);

void runtimes_forget(struct runtimes *runtimes, const struct process *process);

/* The runtime that a file of this name is likely to hold, or RUNTIME_NONE. */
enum runtime_id runtimes_guess(const struct runtimes *runtimes, const char *path);

/* These three change nothing. False: runtimes_see_mapping() would do nothing. */
bool runtimes_need_mapping(const struct runtimes *runtimes, const struct mapping *mapping);
/* False: its stacks can be unwound without runtimes_unwind(). */
bool runtimes_need_process(const struct runtimes *runtimes, const struct process *process);
/* False: runtimes_see_stack() would do nothing with this stack. */
bool runtimes_need_stack(const struct runtimes *runtimes, const struct process *process,
			 const struct unwind_result *native);

struct runtime_sample {
	struct process *process;
	uint32_t tid;
	/* A count in the kernel stands for samples from first_ns to time_ns. Otherwise the two are equal. */
	uint64_t first_ns;
	uint64_t time_ns;
	/* The registers and the copy of the stack, and what unwinding made of them. */
	const struct unwind_input *input;
	const struct unwind_result *native;

	/* What a walker added in BPF, and whose that was. */
	enum runtime_id runtime;
	const void *record;
	size_t record_bytes;
	/* Or a thread that is still asleep, whose frames can be read now. */
	uint32_t sleeper_tid;
	uint64_t thread_pointer;
	uint64_t wait_start_ns; /* of a wait that ended at time_ns; else 0 */
};

/* Blocks. As unwind_copy() of sample->input, or unwind_chain() if it has no stack bytes, with the help of the
 * process's runtimes. */
void runtimes_unwind(struct runtimes *runtimes, const struct runtime_sample *sample, struct unwind_result *ret);

/* For every copied stack, with the `needs` that its record has. Asks BPF for whatever more the process's
 * stacks need, and tells it again what it has forgotten. */
void runtimes_tune_capture(struct runtimes *runtimes, const struct runtime_sample *sample, unsigned needs);

/* NULL unless the runtime has one; see struct runtime_ops. */
repeats_note_hasher *runtimes_note_hasher(const struct runtimes *runtimes, enum runtime_id id);

/* What one key stands for: a function, and those that were inlined at that point. */
struct runtime_names {
	/* Equal names have equal hashes. */
	uint64_t hash;
	size_t count;
	struct frame frames[]; /* the outermost first */
};

/* With neither names nor a marker, it is the native frame itself. */
struct runtime_frame {
	const struct unwind_frame *native;
	struct runtime_names *names;
	const char *marker;
};

static inline bool runtime_frame_is_native(const struct runtime_frame *frame)
{
	return !frame->names && !frame->marker;
}

#define RUNTIME_MAX_FRAMES (2 * UNWIND_MAX_FRAMES)
#define RUNTIME_LOCK_NAME_BYTES 128
#define RUNTIME_THREAD_NAME_BYTES 64

/* A zeroed one is empty. It points into the sample's native frames, and owns all else. */
struct runtime_stack {
	/* The leaf first. Empty if the native frames are all there is. Otherwise the stack must never be counted in the
	 * kernel: a count has no room for an interpreter's frames, and JIT code can be replaced without notice. */
	ARRAY(struct runtime_frame) frames;
	/* Not NULL if a runtime's frames were cut short. */
	const char *blame;
	/* The last frame begins a fiber, so the stack is whole however the native walk ended. */
	bool has_own_root;
	/* The same stack, with the same record, may get other frames another time. */
	bool may_vary;
	/* When to ask again for the thread's name; 0 if no runtime names threads. */
	uint64_t thread_name_expiry_ns;
	/* What a runtime calls the thread, if one does. It may be set when there are no frames. */
	char thread_name[RUNTIME_THREAD_NAME_BYTES];
	/* What it calls the lock that the thread waits for, if the futex is only the thread's way to sleep. */
	char lock_name[RUNTIME_LOCK_NAME_BYTES];
};

void runtime_stack_release(struct runtime_stack *stack);

static inline void runtime_stack_release_cleanup(struct runtime_stack *stack)
{
	runtime_stack_release(stack);
}

/* Blocks. For every user stack. Returns 0 or -ENOMEM. */
int runtimes_see_stack(struct runtimes *runtimes, const struct runtime_sample *sample, struct runtime_stack *ret);

/* Blocks. A last try, when its window ends, at JIT code that was left as a native frame and first ran at that time.
 * Gives one frame, or returns -ENOENT or -ENOMEM. */
int runtimes_name_late(struct runtimes *runtimes, struct process *process, uint64_t address, uint64_t time_ns,
		       struct runtime_stack *ret);

/* What a wait on a futex was for, or REASON_NONE if no runtime knows; see struct runtime_ops. The first blocks. */
enum wait_reason runtimes_reason_of_futex(struct runtimes *runtimes, struct process *process, uint64_t address,
					  uint64_t time_ns);
enum wait_reason runtimes_reason_of_frames(const struct frame *frames, size_t count);

struct runtime_advice {
	const char *runtime;
	char text[640];
};

/* Why a process's JIT code has no names, and what would give it some. process may be NULL. */
struct runtime_advice runtimes_advise(struct runtimes *runtimes, struct process *process);

/* A process whose periodic work is due, or NULL. It is not given again before runtimes_tick() is called for it. */
struct process *runtimes_take_due(struct runtimes *runtimes, uint64_t now_ns);
/* Nothing is due before this time. UINT64_MAX if nothing is planned. */
uint64_t runtimes_next_due_ns(const struct runtimes *runtimes);
/* Blocks. */
void runtimes_tick(struct runtimes *runtimes, struct process *process);

/* The memory that runtimes_shed() would free, which is all that can be read again. */
size_t runtimes_bytes(const struct runtimes *runtimes);
void runtimes_shed(struct runtimes *runtimes);

/* Forgets the names and files that have not been used since the last call, such as those of processes that ended. */
void runtimes_age(struct runtimes *runtimes);
