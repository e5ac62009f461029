#include "runtime/hotspot/threads.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "runtime/cache.h"
#include "runtime/hotspot/facts.h"
#include "runtime/hotspot/job.h"
#include "runtime/hotspot/objects.h"
#include "runtime/hotspot/sleepers.h"

#define MAX_THREADS 512
#define MAX_STACK_BYTES (64 * KIB)
#define MAX_COPIED_BYTES (2 * MIB)
#define MAX_FRAMES 1024
#define KERNEL_NAME_BYTES 15

struct java_thread {
	uint64_t address;
	uint64_t id;
	char name[RUNTIME_THREAD_NAME_BYTES];
	/* A thread that has left Java code has written down where. The copy begins with the word below that frame. */
	struct hotspot_position last;
	size_t copy_at;
	size_t copy_bytes;
};

struct census {
	struct hotspot_job job;
	ARRAY(struct java_thread) threads;
	ARRAY(uint8_t) copies;
};

struct name_job {
	struct hotspot_job job;
	struct hotspot_record head;
	uint32_t tid;
	char name[RUNTIME_THREAD_NAME_BYTES];
};

static struct runtime_key key_of_name(uint64_t thread, uint64_t id)
{
	return (struct runtime_key){ { thread, id, 0, KEY_OF_THREAD } };
}

/* The JVM gives the kernel the start of a thread's name, unless it is the first thread. */
static bool is_known_to_kernel(uint32_t tid, const char *name)
{
	char path[sizeof("/proc/4294967295/comm")], given[KERNEL_NAME_BYTES + sizeof("\n")];

	snprintf(path, sizeof(path), "/proc/%u/comm", tid);
	ssize_t length = file_read_start(path, given, sizeof(given)) - 1;
	return length > 0 && (size_t)length == strnlen(name, KERNEL_NAME_BYTES) && memcmp(given, name, length) == 0;
}

/* tid is 0 if it is not known. */
static bool read_name(struct target_reader *memory, const struct hotspot_vm *vm, uint64_t thread, uint64_t id,
		      uint32_t tid, char ret[RUNTIME_THREAD_NAME_BYTES])
{
	enum hotspot_name_trust trust = hotspot_read_thread_name(memory, vm, thread, ret, RUNTIME_THREAD_NAME_BYTES);

	return (trust == HOTSPOT_NAME_DOUBTFUL ? tid && is_known_to_kernel(tid, ret) : trust == HOTSPOT_NAME_SURE) &&
	       hotspot_thread_id(memory, &vm->process, thread) == id;
}

static int run_name_job(struct hotspot_job *job, struct target_reader *memory)
{
	struct name_job *own = (struct name_job *)job;
	return read_name(memory, &job->vm, own->head.thread, own->head.thread_id, own->tid, own->name) ? 0 : -ENOENT;
}

int hotspot_thread_name(struct runtime_instance *instance, struct hotspot_record head,
			char ret[RUNTIME_THREAD_NAME_BYTES])
{
	struct runtime_key key = key_of_name(head.thread, head.thread_id);
	CLEANUP(hotspot_job_free) struct name_job *job = malloc(sizeof(*job));
	if (job)
		*job = (struct name_job){ .job.run = run_name_job, .head = head, .tid = jvm_of(instance)->sample_tid };

	int err = hotspot_job_run(instance, &job);
	CLEANUP(cache_entry_drop) char *earlier = err ? runtime_recall(instance, &key) : NULL;
	if (err && !earlier)
		return err;
	memcpy(ret, earlier ?: job->name, RUNTIME_THREAD_NAME_BYTES);
	return 0;
}

static void release_census(struct hotspot_job *job)
{
	free(((struct census *)job)->threads.items);
	free(((struct census *)job)->copies.items);
}

static int count_thread(struct census *census, struct target_reader *memory, uint64_t address)
{
	const struct hotspot_vm *vm = &census->job.vm;
	const struct hotspot_layout *layout = &vm->layout;
	uint64_t anchor = address + layout->at[JVM_THREAD_ANCHOR];
	struct java_thread thread = {
		address,
		hotspot_thread_id(memory, &vm->process, address),
		.last = { hotspot_get(memory, layout, anchor, JVM_ANCHOR_PC),
			  hotspot_get(memory, layout, anchor, JVM_ANCHOR_SP),
			  hotspot_get(memory, layout, anchor, JVM_ANCHOR_FP) },
		.copy_at = census->copies.count,
	};
	uint64_t start = thread.last.sp - sizeof(uint64_t);
	size_t size = MIN(hotspot_get(memory, layout, address, JVM_THREAD_STACK_BASE) - start, MAX_STACK_BYTES) &
		      -sizeof(uint64_t);

	if (!read_name(memory, vm, address, thread.id, 0, thread.name))
		thread.name[0] = '\0';
	if (thread.last.sp && size >= sizeof(uint64_t) && thread.copy_at < MAX_COPIED_BYTES &&
	    !ARRAY_RESERVE(census->copies, size) &&
	    target_read(memory, start, census->copies.items + thread.copy_at, size)) {
		/* That word is the return address, unless the thread has given another. */
		thread.last.pc = thread.last.pc ?: target_read_word(memory, start);
		memcpy(census->copies.items + thread.copy_at, &thread.last.pc, sizeof(thread.last.pc));
		thread.copy_bytes = size;
		census->copies.count += size;
	}
	return ARRAY_PUSH(census->threads, thread);
}

static int take_census(struct hotspot_job *job, struct target_reader *memory)
{
	struct census *census = (struct census *)job;
	const struct hotspot_layout *layout = &job->vm.layout;
	uint64_t list = hotspot_get(memory, layout, 0, JVM_THREAD_LIST);
	uint64_t items = hotspot_get(memory, layout, list, JVM_THREAD_LIST_ITEMS);
	size_t count = list ? MIN(hotspot_get(memory, layout, list, JVM_THREAD_LIST_LENGTH), MAX_THREADS) : MAX_THREADS;
	uint64_t thread = 0;
	int err = 0;

	/* Older versions link their threads, and newer ones have an array. */
	for (size_t i = 0; !err && i < count; i++) {
		thread = list ? target_read_word(memory, items + i * sizeof(uint64_t))
			      : hotspot_get(memory, layout, thread, i ? JVM_THREAD_NEXT : JVM_FIRST_THREAD);
		if (!thread)
			break;
		err = count_thread(census, memory, thread);
	}
	return err;
}

/* If the thread has run on meanwhile, other names are learnt, which does no harm. */
static void learn_frames(struct runtime_instance *instance, const struct unwind_stack *copy, struct hotspot_position at,
			 uint64_t since_ns)
{
	struct hotspot_jvm *jvm = jvm_of(instance);
	struct cursor cursor = { .machine = machine_of_host(), .stack = copy };
	struct noted_walk noted = hotspot_walk_of(instance, &cursor, NULL);

	hotspot_stack_clear(&jvm->stack);
	bool has_caller = hotspot_note_sleeper(instance, copy, since_ns);
	while (has_caller && jvm->stack.frames.count < MAX_FRAMES && hotspot_is_code(&jvm->vm.process, at.pc)) {
		struct stepped_frame frame = { 0 };
		has_caller = hotspot_step(&noted.walk, at, true, &frame.java, &at);
		has_caller &= !ARRAY_PUSH(jvm->stack.frames, frame);
	}
	hotspot_learn_names(instance);
}

/* A hash of the words that a stack's frames are known by. */
static uint64_t shape_of(const struct hotspot_process *process, const struct unwind_stack *copy)
{
	const __u64 *words = copy->bytes;
	uint64_t hash = 0;

	for (size_t i = 0; i < copy->size / sizeof(*words); i++) {
		const __u64 *frame = i >= HOTSPOT_WORDS_BELOW ? words + i - HOTSPOT_RETURN_SLOT : NULL;
		if (!hotspot_is_code(process, words[i]))
			continue;
		hash = hotspot_mix(hash, words[i]);
		if (frame && hotspot_may_be_interpreted(frame, copy->start + i * sizeof(*words)))
			hash = hotspot_mix(hash, frame[HOTSPOT_METHOD_SLOT]);
	}
	return hash;
}

void hotspot_threads_learn_names(struct runtime_instance *instance)
{
	uint64_t since_ns = clock_monotonic_ns();
	CLEANUP(table_release) struct table seen = TABLE_OF(uint64_t, bool);
	CLEANUP(hotspot_job_free) struct census *census = malloc(sizeof(*census));
	if (census)
		*census = (struct census){ .job = { .run = take_census, .release = release_census } };
	if (hotspot_job_run(instance, &census))
		return;

	ARRAY_FOREACH(thread, census->threads) {
		struct runtime_key key = key_of_name(thread->address, thread->id);
		CLEANUP(cache_entry_drop) char *name = thread->name[0] ? cache_entry_new(sizeof(thread->name)) : NULL;
		if (name)
			runtime_remember(instance, &key, memcpy(name, thread->name, sizeof(thread->name)));
		if (!thread->copy_bytes)
			continue;

		/* The threads of a pool all wait in one place. */
		struct unwind_stack copy = { thread->last.sp - sizeof(uint64_t), census->copies.items + thread->copy_at,
					     thread->copy_bytes };
		uint64_t shape = shape_of(&jvm_of(instance)->vm.process, &copy);
		bool is_new = false;
		if (table_insert(&seen, &shape, &is_new) && is_new)
			learn_frames(instance, &copy, thread->last, since_ns);
	}
}
