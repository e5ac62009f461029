/* HotSpot, the JVM of OpenJDK. It is only read: never signalled, attached to or written. */
#include <string.h>

#include "base/clock.h"
#include "runtime/cache.h"
#include "runtime/hotspot/facts.h"
#include "runtime/hotspot/flags.h"
#include "runtime/hotspot/job.h"
#include "runtime/hotspot/sleepers.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/waits.h"

/* Work is done again after this part of the time since the JVM was found. */
#define INTERVALS_PER_AGE 4
#define MIN_START_INTERVAL_NS (4 * NS_PER_MS)
#define MIN_LEARNING_INTERVAL_NS (50 * NS_PER_MS)
#define MAX_INTERVAL_NS (10 * NS_PER_SECOND)
#define CODE_BYTES 64
#define FILTER_BITS 8191

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	if (!jvm_find_tables(object, 0, ret_file))
		return -ENOENT;
	if (!object_facts(object)->is_64_bit)
		return problem_set(problem, -ENOTSUP, "this JVM is a 32-bit build");
	return 0;
}

struct first_reading {
	struct hotspot_job job;
	struct hotspot_tables tables;
	struct problem problem;
};

/* The tables are filled in as the library is loaded, so they count only when they are read from a JVM that has
 * started. Until then they only say where to look for that. */
static int read_vm(struct hotspot_job *job, struct target_reader *memory)
{
	struct first_reading *reading = (struct first_reading *)job;
	struct hotspot_layout *layout = &job->vm.layout;

	if (layout->at[JVM_THREAD_COUNT] && !hotspot_vm_has_started(memory, layout))
		return -EAGAIN;
	int err = hotspot_layout_read(memory, reading->tables, &reading->problem, layout);
	if ((err && err != -ENOTSUP) || !hotspot_vm_has_started(memory, layout))
		return -EAGAIN;

	/* An unknown version explains a missing field, so it is the better report. */
	if (!err || layout->version < HOTSPOT_FIRST_VERSION || layout->version > HOTSPOT_LAST_VERSION)
		err = hotspot_vm_read(memory, machine_of_host(), &reading->problem, &job->vm);
	/* A JVM that has just ended cannot be read either. */
	struct direct_reader fresh = direct_reader_of(job->tid);
	return hotspot_vm_has_started(&fresh.reader, layout) ? err : -EAGAIN;
}

static void try_to_read(struct runtime_instance *instance)
{
	struct hotspot_jvm *jvm = instance->state;
	CLEANUP(hotspot_job_free) struct first_reading *reading = malloc(sizeof(*reading));
	struct problem report;
	if (reading)
		*reading =
			(struct first_reading){ .job = { .run = read_vm, .keeps_pages = true }, .tables = jvm->tables };

	int err = hotspot_job_run(instance, &reading);
	if (!err || err == -EAGAIN)
		jvm->vm = reading->job.vm;
	if (!err) {
		jvm->state = JVM_IS_READABLE;
		runtime_publish(instance, 0, &jvm->vm.process, sizeof(jvm->vm.process));
	} else if (err == -ENOTSUP) {
		jvm->state = JVM_IS_UNKNOWN;
		problem_set(&report, 0, "%s, so its stacks have native frames only, and the names in its perf map",
			    reading->problem.text);
		runtime_report(instance, report.text);
	}
}

static void tick(struct runtime_instance *instance)
{
	struct hotspot_jvm *jvm = instance->state;
	if (!process_is_alive(instance->process))
		return;

	jvm->sample_ns = 0;
	if (jvm->state == JVM_IS_STARTING)
		try_to_read(instance);
	else
		hotspot_threads_learn_names(instance);

	uint64_t now_ns = clock_monotonic_ns();
	uint64_t interval_ns = MIN((now_ns - jvm->found_ns) / INTERVALS_PER_AGE, MAX_INTERVAL_NS);
	if (jvm->state == JVM_IS_STARTING)
		instance->tick_ns = now_ns + MAX(interval_ns, MIN_START_INTERVAL_NS);
	else if (jvm->state == JVM_IS_READABLE && instance->options->snapshots)
		instance->tick_ns = now_ns + MAX(interval_ns, MIN_LEARNING_INTERVAL_NS);
}

static int attach(struct runtime_instance *instance, const void *file, uint64_t bias)
{
	const struct hotspot_tables *tables = file;
	struct hotspot_jvm *jvm = instance->state = calloc(1, sizeof(*jvm));
	if (!jvm)
		return -ENOMEM;

	jvm->tables = (struct hotspot_tables){ tables->structs + bias, tables->types + bias };
	jvm->sleepers_notes = TABLE_OF(uint64_t, struct hotspot_note);
	jvm->found_ns = clock_monotonic_ns();
	tick(instance);
	return 0;
}

static void detach(struct runtime_instance *instance)
{
	struct hotspot_jvm *jvm = instance->state;
	if (!jvm)
		return;

	table_release(&jvm->sleepers_notes);
	free(jvm->stack.notes.items);
	free(jvm->stack.frames.items);
	free(jvm);
}

static bool is_of_sample(const struct hotspot_jvm *jvm, const struct runtime_sample *sample)
{
	return jvm->sample_ns == sample->time_ns && jvm->sample_tid == sample->tid;
}

static bool take_notes(struct runtime_instance *instance, const struct runtime_sample *sample)
{
	struct hotspot_stack *stack = &jvm_of(instance)->stack;
	struct reader record = runtime_record(instance, sample);

	hotspot_stack_clear(stack);
	if (record.size < sizeof(stack->head))
		return sample->sleeper_tid && hotspot_note_sleeper(instance, &sample->input->stack, sample->time_ns);

	size_t count = (record.size - sizeof(stack->head)) / sizeof(struct hotspot_note);
	if (ARRAY_RESERVE(stack->notes, count + 1))
		return false;
	memcpy(&stack->head, record.bytes, sizeof(stack->head));
	memcpy(stack->notes.items, record.bytes + sizeof(stack->head), count * sizeof(struct hotspot_note));
	stack->notes.count = count;
	return true;
}

/* Makes the sample's stack the current one. False if it has no notes. */
static bool begin_step(struct runtime_instance *instance, const struct runtime_sample *sample,
		       const struct unwind_frame *frame)
{
	struct hotspot_jvm *jvm = instance->state;
	struct hotspot_stack *stack = &jvm->stack;

	/* A sample may be unwound twice. */
	if (!is_of_sample(jvm, sample) ||
	    (stack->frames.count && frame <= stack->frames.items[stack->frames.count - 1].native)) {
		jvm->has_notes = take_notes(instance, sample);
		jvm->sample_ns = sample->time_ns;
		jvm->sample_tid = sample->tid;
	}
	return jvm->has_notes;
}

static enum unwind_step step(struct runtime_instance *instance, const struct runtime_sample *sample,
			     const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
			     struct unwind_caller *ret)
{
	struct hotspot_jvm *jvm = instance->state;
	struct hotspot_position at = { frame->address + at_return, frame->sp, frame->fp }, caller;
	if (jvm->state != JVM_IS_READABLE || !hotspot_is_code(&jvm->vm.process, at.pc) ||
	    !begin_step(instance, sample, frame))
		return UNWIND_STEP_DECLINED;

	struct noted_walk noted = hotspot_walk_of(instance, cursor, sample->input);
	struct stepped_frame stepped = { .native = frame };
	/* The JVM uses signals for its null checks and safepoints, so one may have stopped this frame. */
	uint8_t bytes[CODE_BYTES];
	if (at.pc == sample->input->registers->pc)
		noted.walk.code = (struct code){ sample->input->code, 0, sample->input->code_bytes, at.pc };
	else if (!at_return && target_read(instance->memory, at.pc, bytes, sizeof(bytes)))
		noted.walk.code = (struct code){ bytes, 0, sizeof(bytes), at.pc };

	bool has_caller = at.sp && hotspot_step(&noted.walk, at, at_return, &stepped.java, &caller);
	if (ARRAY_PUSH(jvm->stack.frames, stepped) || !has_caller) {
		ret->end = noted.walk.is_past_copy ? UNWIND_END_PAST_COPY : UNWIND_END_NO_RULE;
		return UNWIND_STEP_ENDS;
	}
	*ret = (struct unwind_caller){ .pc = caller.pc, .sp = caller.sp, .fp = caller.fp };
	return UNWIND_STEP_TAKEN;
}

/* Returns as hotspot_add_frame(). */
static int write_stack(struct runtime_instance *instance, const struct runtime_stack *stack, struct runtime_stack *ret)
{
	const struct hotspot_stack *java = &jvm_of(instance)->stack;
	size_t next = 0;
	int result = 0;

	ARRAY_FOREACH(frame, stack->frames) {
		bool is_java = next < java->frames.count && frame->native == java->frames.items[next].native;
		result |= is_java ? hotspot_add_frame(ret, instance, &java->frames.items[next++])
				  : runtime_stack_add_copy(ret, frame);
	}
	return result < 0 ? -ENOMEM : result;
}

static int splice_frames(struct runtime_instance *instance, const struct runtime_sample *sample,
			 const struct runtime_stack *stack, struct runtime_stack *ret)
{
	const struct hotspot_jvm *jvm = instance->state;
	if (!is_of_sample(jvm, sample) || !jvm->stack.frames.count)
		return 0;

	int result = ARRAY_RESERVE(ret->frames, stack->frames.count) ?: write_stack(instance, stack, ret);
	if (result > 0) {
		hotspot_learn_names(instance);
		while (ret->frames.count)
			cache_entry_drop(ret->frames.items[--ret->frames.count].names);
		result = write_stack(instance, stack, ret);
	}
	hotspot_name_lock(instance, jvm->stack.head.blocker, ret->lock_name);
	return result < 0 ? result : ret->frames.count > 0;
}

/* BPF also makes notes about words that earlier calls have left in a frame. The filter lets few of those through. */
static uint64_t hash_notes(struct reader record, const uint64_t *words, size_t count)
{
	uint8_t filter[howmany(FILTER_BITS, CHAR_BIT)] = { 0 };
	const void *head = reader_bytes(&record, sizeof(struct hotspot_record));
	uint64_t hash = head ? hash_bytes(head, sizeof(struct hotspot_record)) : 0;

	for (size_t i = 0; i < count; i++)
		setbit(filter, (uint32_t)words[i] % FILTER_BITS);
	for (const void *bytes; (bytes = reader_bytes(&record, sizeof(struct hotspot_note)));) {
		struct hotspot_note note;
		memcpy(&note, bytes, sizeof(note));
		if (isset(filter, (uint32_t)note.address % FILTER_BITS))
			hash += hash_bytes(&note, sizeof(note));
	}
	return hash;
}

static int name_thread(struct runtime_instance *instance, const struct runtime_sample *sample,
		       char ret[RUNTIME_THREAD_NAME_BYTES])
{
	const struct hotspot_jvm *jvm = instance->state;
	return is_of_sample(jvm, sample) && jvm->stack.head.thread ? hotspot_thread_name(instance, jvm->stack.head, ret)
								   : -EAGAIN;
}

static bool advise(const struct runtime_instance *instance, struct runtime_advice *ret)
{
	const struct hotspot_jvm *jvm = instance->state;
	if (jvm->state == JVM_IS_UNKNOWN || instance->options->may_ask)
		return false;

	*ret = (struct runtime_advice){
		"java",
		"these stacks were taken before the JVM was known, or were not copied, as with --unwind fp",
	};
	return true;
}

const struct runtime_ops hotspot_runtime = {
	.missing_frames = "[missing Java frames]",
	.blame = "[java]",
	.extra_stacks = 1,
	.file_names = (const char *const[]){ "libjvm.so", NULL },
	.file_bytes = sizeof(struct hotspot_tables),
	.recognize = recognize,
	.attach = attach,
	.detach = detach,
	.step = step,
	.splice = splice_frames,
	.is_repeatable = true,
	.hash_notes = hash_notes,
	.name = hotspot_name_frame,
	.thread_name = name_thread,
	.reason_of_frames = hotspot_reason_of_frames,
	.advise = advise,
	.tick = tick,
};
