#include "runtime/hotspot/threads.h"

#include <string.h>

#include "base/units.h"
#include "runtime/cache.h"
#include "runtime/hotspot/facts.h"
#include "runtime/hotspot/objects.h"

#define MAX_THREADS 512
#define MAX_STACK_BYTES (64 * KIB)
#define MAX_FRAMES 512

struct hotspot_record hotspot_thread_of(struct runtime_instance *instance, const struct runtime_sample *sample)
{
	const struct hotspot_jvm *jvm = instance->state;
	struct reader record = runtime_record(instance, sample);
	struct hotspot_record head = { 0 };

	if (record.size >= sizeof(head))
		memcpy(&head, record.bytes, sizeof(head));
	else if (sample->sleeper_tid && jvm->sample_tid == sample->tid && jvm->sample_ns == sample->time_ns)
		hotspot_note_thread(instance->memory, &jvm->vm.process, jvm->call_stub_fp, true, &head);
	return head;
}

struct name_job {
	pid_t tid;
	struct hotspot_vm vm;
	struct hotspot_record head;
	char name[RUNTIME_THREAD_NAME_BYTES];
};

static int read_name(void *data)
{
	struct name_job *job = data;
	struct direct_reader memory = direct_reader_of(job->tid);

	bool is_read =
		hotspot_read_thread_name(&memory.reader, &job->vm, job->head.thread, job->name, sizeof(job->name));
	return is_read && hotspot_thread_id(&memory.reader, &job->vm.process, job->head.thread) == job->head.thread_id
		       ? 0
		       : -ENOENT;
}

static struct runtime_key key_of_name(uint64_t thread, uint64_t thread_id)
{
	return (struct runtime_key){ { thread, thread_id, 0, KEY_OF_THREAD } };
}

static int recall_name(const struct runtime_instance *instance, struct hotspot_record head,
		       char ret[RUNTIME_THREAD_NAME_BYTES])
{
	struct runtime_key key = key_of_name(head.thread, head.thread_id);
	CLEANUP(cache_entry_drop) char *name = runtime_recall(instance, &key);

	if (name)
		memcpy(ret, name, RUNTIME_THREAD_NAME_BYTES);
	return name ? 0 : -ENOENT;
}

static void learn_name(const struct runtime_instance *instance, const struct hotspot_vm *vm, uint64_t thread)
{
	struct runtime_key key = key_of_name(thread, hotspot_thread_id(instance->memory, &vm->process, thread));
	CLEANUP(cache_entry_drop) char *name = cache_entry_new(RUNTIME_THREAD_NAME_BYTES);

	if (name && hotspot_read_thread_name(instance->memory, vm, thread, name, RUNTIME_THREAD_NAME_BYTES))
		runtime_remember(instance, &key, name);
}

int hotspot_thread_name(struct runtime_instance *instance, const struct runtime_sample *sample,
			char ret[RUNTIME_THREAD_NAME_BYTES])
{
	const struct hotspot_jvm *jvm = instance->state;
	struct hotspot_record head = hotspot_thread_of(instance, sample);
	if (!head.thread)
		return -EAGAIN;

	CLEANUP(free) struct name_job *job = malloc(sizeof(*job));
	if (!job)
		return -ENOMEM;

	*job = (struct name_job){ .tid = (pid_t)sample->tid, .vm = jvm->vm, .head = head };
	int err = target_io_run(
		instance->options->io,
		&(struct target_job){ .pid = instance->process->pid, .run = read_name, .abandon = free, .data = job });
	if (err == -ETIMEDOUT)
		job = NULL;
	else if (!err)
		memcpy(ret, job->name, sizeof(job->name));
	return err ? recall_name(instance, head, ret) : 0;
}

/* A thread that has left Java code has written down where. If it runs on meanwhile, other names are learnt, which
 * does no harm. */
static void learn_thread(struct runtime_instance *instance, uint64_t thread, uint8_t buffer[MAX_STACK_BYTES])
{
	const struct hotspot_vm *vm = &((const struct hotspot_jvm *)instance->state)->vm;
	const struct hotspot_layout *layout = &vm->layout;
	struct target_reader *memory = instance->memory;
	uint64_t anchor = thread + layout->at[JVM_THREAD_ANCHOR],
		 sp = hotspot_get(memory, layout, anchor, JVM_ANCHOR_SP);
	struct unwind_stack stack = {
		sp, buffer, MIN(hotspot_get(memory, layout, thread, JVM_THREAD_STACK_BASE) - sp, MAX_STACK_BYTES)
	};
	learn_name(instance, vm, thread);
	if (!sp || !target_read(memory, sp, buffer, stack.size))
		return;

	struct cursor cursor = { .machine = machine_of_host(), .stack = &stack };
	struct noted_walk noted = hotspot_walk_of(instance, (struct reader){ 0 }, &cursor);
	struct hotspot_position at = { hotspot_get(memory, layout, anchor, JVM_ANCHOR_PC)
					       ?: target_read_word(memory, sp - sizeof(sp)),
				       sp, hotspot_get(memory, layout, anchor, JVM_ANCHOR_FP) };
	CLEANUP(runtime_stack_release) struct runtime_stack names = { 0 };

	for (bool has_caller = true;
	     has_caller && names.frames.count < MAX_FRAMES && hotspot_is_code(&vm->process, at.pc);) {
		struct stepped_frame frame = { 0 };
		has_caller = hotspot_step(&noted.walk, at, true, &frame.java, &at);
		has_caller &= !hotspot_add_frame(&names, instance, &frame);
	}
}

void hotspot_threads_learn_names(struct runtime_instance *instance)
{
	const struct hotspot_layout *layout = &((const struct hotspot_jvm *)instance->state)->vm.layout;
	struct target_reader *memory = instance->memory;
	CLEANUP(free) uint8_t *buffer = malloc(MAX_STACK_BYTES);
	if (!buffer)
		return;

	uint64_t thread = hotspot_get(memory, layout, 0, JVM_FIRST_THREAD);
	for (size_t i = 0; thread && i < MAX_THREADS;
	     i++, thread = hotspot_get(memory, layout, thread, JVM_THREAD_NEXT))
		learn_thread(instance, thread, buffer);

	uint64_t list = hotspot_get(memory, layout, 0, JVM_THREAD_LIST);
	uint64_t items = hotspot_get(memory, layout, list, JVM_THREAD_LIST_ITEMS);
	size_t count = MIN(hotspot_get(memory, layout, list, JVM_THREAD_LIST_LENGTH), MAX_THREADS);
	for (size_t i = 0; i < count; i++)
		learn_thread(instance, target_read_word(memory, items + i * sizeof(uint64_t)), buffer);
}
