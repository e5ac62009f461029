/* What a language runtime provides, and what it may use. docs/development.md says how to add one.
 *
 * Calls for one process never overlap. But at any blocking call (a read of memory, a request about an object, a job for
 * a worker) calls for other processes may run. So keep state in the instance or on the stack, never in a static. */
#pragma once

#include "abi/runtimes.h"
#include "base/log.h"
#include "base/reader.h"
#include "object/object.h"
#include "runtime/polls.h"
#include "target/reader.h"

/* One runtime in one process. A process can have several, as when one language embeds another. */
struct runtime_instance {
	enum runtime_id id;
	struct process *process;
	const struct runtimes_options *options;
	/* Gives only bytes that were read after the sample was taken; outside a sample, after the call began. */
	struct target_reader *memory;

	/* These three are the runtime's to set. */
	void *state;
	/* When tick() is due; 0 for never. */
	uint64_t tick_ns;
	/* Instances with the same scope share what is cached. It starts as the process's serial. */
	uint64_t scope;

	/* The registry's own. */
	struct runtime_process *owner;
	uint64_t bias;
};

/* The identity of something in a runtime: for a frame, its code and the position in it. Equal keys must mean equal
 * names for good, so an address alone will not do where it can be reused. */
struct runtime_key {
	uint64_t words[4];
};

struct runtime_namer;

/* Every function may be NULL. */
struct runtime_ops {
	/* The mark for frames that could not be read, and what the metadata blames for a stack that they cut. */
	const char *missing_frames;
	const char *blame;

	/* In --stack-budget, a stack with its walker's record counts for this many more than one. */
	unsigned extra_stacks;

	/* How the names of its program or library begin, ending in NULL. Such a file is looked at as soon as it is
	 * mapped. So is every program. Any other file is looked at when a stack first runs through it. */
	const char *const *file_names;
	/* It belongs to no file, and is attached to every process that has JIT code. */
	bool follows_jit_code;

	/* Once for a file. Fills in file_bytes of plain data, which start as zeroes. -ENOENT: the file does not hold
	 * this runtime. -ENOTSUP: it holds a version or build that cannot be read; the problem is reported once. */
	size_t file_bytes;
	int (*recognize)(struct object *object, struct problem *problem, void *ret_file);

	/* Once for a process, perhaps before the runtime has started up. `bias` turns the file's addresses into the
	 * process's. `file` lasts for the call; it is NULL with follows_jit_code. Returns 0 or -ENOMEM. */
	int (*attach)(struct runtime_instance *instance, const void *file, uint64_t bias);
	/* Also after an attach() that failed. It must not block. */
	void (*detach)(struct runtime_instance *instance);

	/* Steps out of a frame of generated code: see unwind_step_hook. */
	enum unwind_step (*step)(struct runtime_instance *instance, const struct runtime_sample *sample,
				 const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
				 struct unwind_caller *ret);

	/* Whether this JIT code keeps the frame pointer: see struct unwind_input. */
	bool (*promises_frame_pointer)(struct runtime_instance *instance, const struct runtime_sample *sample,
				       uint64_t address, bool at_return);

	/* Writes the stack anew with the runtime's own frames in it, through runtime_stack_add_*(), the leaf first.
	 * Returns 1 if it did, 0 to leave the stack as it is, or -ENOMEM. */
	int (*splice)(struct runtime_instance *instance, const struct runtime_sample *sample,
		      const struct runtime_stack *stack, struct runtime_stack *ret);

	/* What splice() writes follows from the native frames, the words that step() read through its cursor, and the
	 * record. It is then not asked about every stack that repeats another. */
	bool is_repeatable;
	/* For a record that also has notes which no frame needs. Without it, the whole record must be the same. */
	repeats_note_hasher *hash_notes;

	/* For a key that is not cached: calls runtime_namer_add() for each of its frames, or not at all if it has no
	 * name. `context` is what runtime_stack_add_key() was given. */
	void (*name)(struct runtime_instance *instance, const struct runtime_key *key, const void *context,
		     struct runtime_namer *namer);

	/* The runtime's own name for sample->tid, in UTF-8. Asked after splice(), and for each thread at most once a
	 * second. -EAGAIN: this sample does not tell, so ask at the next. After any other error the old name stands. */
	int (*thread_name)(struct runtime_instance *instance, const struct runtime_sample *sample,
			   char ret[RUNTIME_THREAD_NAME_BYTES]);

	/* A last try at JIT code that splice() left, when its window ends. Returns as runtime_stack_add_key(). */
	int (*name_late)(struct runtime_instance *instance, uint64_t address, uint64_t time_ns,
			 struct runtime_stack *ret);

	/* Why JIT code has no names, and what would give it some; false to leave that to the next runtime. It must not
	 * block. With follows_jit_code it is also asked about unknown processes: then state and process may be NULL. */
	bool (*advise)(const struct runtime_instance *instance, struct runtime_advice *ret);

	/* These two say what a wait on a futex was for, such as REASON_GIL or REASON_GC, or else REASON_NONE. The first
	 * goes by the futex's address, after splice(). The second is asked only if that gave no answer, when the window
	 * ends, and about any process: it has the innermost user frames with their names, the leaf first. */
	enum wait_reason (*reason_of_futex)(struct runtime_instance *instance, uint64_t address);
	enum wait_reason (*reason_of_frames)(const struct frame *frames, size_t count);

	/* When it is due, the samples that are waiting in the ring are fetched too. */
	void (*tick)(struct runtime_instance *instance);

	/* As runtimes_visit_waits(): it must not block, and may come while tick() is blocked. A runtime that has it is
	 * looked for only with options.polls. */
	bool (*visit_waits)(struct runtime_instance *instance, runtime_wait_visitor *visit, void *context);

	/* The memory that shed() would free, which is all that can be read again. Neither may block. */
	size_t (*bytes)(const struct runtime_instance *instance);
	void (*shed)(struct runtime_instance *instance);
};

#define RUNTIME_DECLARATION(ID, name) extern const struct runtime_ops name##_runtime;
RUNTIMES_IN_DAEMON(RUNTIME_DECLARATION)

/* Has BPF run this runtime's walker with these settings, from now on; see struct process_config. A process has one
 * walker: of its runtimes that ask, the first in the table. */
void runtime_publish(struct runtime_instance *instance, uint64_t base, const void *data, size_t size);

/* What this runtime's walker added to the sample. It may be empty. */
struct reader runtime_record(const struct runtime_instance *instance, const struct runtime_sample *sample);

/* Sets tick_ns after a poll that took this much CPU time. All processes share one budget, which may make it later. */
void runtime_plan_poll(struct runtime_instance *instance, uint64_t mean_interval_ns, uint64_t spent_ns);

/* Tells the user, unless the same has been said before. */
void runtime_report(struct runtime_instance *instance, const char *text);

/* Each returns 0 or -ENOMEM. */
int runtime_stack_add_copy(struct runtime_stack *stack, const struct runtime_frame *frame);
int runtime_stack_add_missing(struct runtime_stack *stack, const struct runtime_instance *instance);
/* Also -ENOENT, if the key has no name. `native` is the frame that it ran in, or NULL. */
int runtime_stack_add_key(struct runtime_stack *stack, struct runtime_instance *instance,
			  const struct unwind_frame *native, const struct runtime_key *key, const void *context);

/* Says that callers are missing at the root, because the runtime's frames could not all be read. */
void runtime_stack_set_cut(struct runtime_stack *stack, const struct runtime_instance *instance);

/* The innermost frame first; all but the last are shown as inlined. file may be NULL, and line 0. */
void runtime_namer_add(struct runtime_namer *namer, const char *function, const char *file, uint32_t line);

/* A later try may find more, so the names are used and not cached. */
void runtime_namer_set_provisional(struct runtime_namer *namer);

/* A runtime's own facts, by identity, in the bounded cache that holds the names. Both take and give entries of
 * runtime/cache.h. The caller keeps its reference, and must drop the one that it is given. */
void *runtime_recall(const struct runtime_instance *instance, const struct runtime_key *key);
void runtime_remember(const struct runtime_instance *instance, const struct runtime_key *key, void *entry);
