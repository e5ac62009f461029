/* HotSpot, the JVM of OpenJDK. It is only read: never signalled, attached to or written. */
#include "base/clock.h"
#include "runtime/hotspot/facts.h"
#include "runtime/hotspot/flags.h"
#include "runtime/hotspot/threads.h"
#include "runtime/hotspot/waits.h"

/* Work is done again after this part of the time since the JVM was found. */
#define INTERVALS_PER_AGE 4
#define MIN_START_INTERVAL_NS (4 * NS_PER_MS)
#define MIN_LEARNING_INTERVAL_NS (50 * NS_PER_MS)
#define MAX_INTERVAL_NS (10 * NS_PER_SECOND)
#define CODE_BYTES 64

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	if (!jvm_find_tables(object, 0, ret_file))
		return -ENOENT;
	if (!object_facts(object)->is_64_bit)
		return problem_set(problem, -ENOTSUP, "this JVM is a 32-bit build");
	return 0;
}

static void give_up(struct runtime_instance *instance)
{
	struct hotspot_jvm *jvm = instance->state;
	struct problem report;

	jvm->state = JVM_IS_UNKNOWN;
	problem_set(&report, 0, "%s, so its stacks have native frames only, and the names in its perf map",
		    jvm->problem.text);
	runtime_report(instance, report.text);
}

/* The tables are filled in as the library is loaded, so they count only when they are read from a JVM that has
 * started. Until then they only say where to look for that. */
static void try_to_read(struct runtime_instance *instance)
{
	struct hotspot_jvm *jvm = instance->state;
	struct hotspot_layout *layout = &jvm->vm.layout;
	struct target_reader *memory = instance->memory;

	if (layout->at[JVM_THREAD_COUNT] && !hotspot_vm_has_started(memory, layout))
		return;
	int err = hotspot_layout_read(memory, jvm->tables, &jvm->problem, layout);
	if ((err && err != -ENOTSUP) || !hotspot_vm_has_started(memory, layout))
		return;

	/* An unknown version explains a missing field, so it is the better report. */
	bool is_known_version = layout->version >= HOTSPOT_FIRST_VERSION && layout->version <= HOTSPOT_LAST_VERSION;
	if ((err && is_known_version) || hotspot_vm_read(memory, machine_of_host(), &jvm->problem, &jvm->vm)) {
		/* A JVM that is ending cannot be read either. */
		if (process_is_alive(instance->process))
			give_up(instance);
		return;
	}
	jvm->state = JVM_IS_READABLE;
	runtime_publish(instance, 0, &jvm->vm.process, sizeof(jvm->vm.process));
}

static void tick(struct runtime_instance *instance)
{
	struct hotspot_jvm *jvm = instance->state;
	if (!process_is_alive(instance->process))
		return;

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
	jvm->found_ns = clock_monotonic_ns();
	tick(instance);
	return 0;
}

static void detach(struct runtime_instance *instance)
{
	struct hotspot_jvm *jvm = instance->state;

	if (jvm)
		free(jvm->frames.items);
	free(jvm);
}

static bool is_of_sample(const struct hotspot_jvm *jvm, const struct runtime_sample *sample)
{
	return jvm->frames.count && jvm->sample_ns == sample->time_ns && jvm->sample_tid == sample->tid;
}

static int remember(struct hotspot_jvm *jvm, const struct runtime_sample *sample, struct stepped_frame frame)
{
	/* A sample may be unwound twice. */
	if (!is_of_sample(jvm, sample) || frame.native <= jvm->frames.items[jvm->frames.count - 1].native) {
		jvm->frames.count = 0;
		jvm->call_stub_fp = 0;
		jvm->sample_ns = sample->time_ns;
		jvm->sample_tid = sample->tid;
	}
	if (frame.java.kind == HOTSPOT_FRAME_CALL_STUB)
		jvm->call_stub_fp = frame.native->fp;
	return ARRAY_PUSH(jvm->frames, frame);
}

static enum unwind_step step(struct runtime_instance *instance, const struct runtime_sample *sample,
			     const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
			     struct unwind_caller *ret)
{
	struct hotspot_jvm *jvm = instance->state;
	struct reader record = runtime_record(instance, sample);
	struct hotspot_position at = { frame->address + at_return, frame->sp, frame->fp }, caller;
	if (jvm->state != JVM_IS_READABLE || !hotspot_is_code(&jvm->vm.process, at.pc) ||
	    (!record.size && !sample->sleeper_tid))
		return UNWIND_STEP_DECLINED;

	struct noted_walk noted = hotspot_walk_of(instance, record, cursor);
	struct stepped_frame stepped = { .native = frame };
	noted.input = sample->input;
	/* The JVM uses signals for its null checks and safepoints, so one may have stopped this frame. */
	uint8_t bytes[CODE_BYTES];
	if (at.pc == sample->input->registers->pc)
		noted.walk.code = (struct code){ sample->input->code, 0, sample->input->code_bytes, at.pc };
	else if (!at_return && target_read(instance->memory, at.pc, bytes, sizeof(bytes)))
		noted.walk.code = (struct code){ bytes, 0, sizeof(bytes), at.pc };

	bool has_caller = at.sp && hotspot_step(&noted.walk, at, at_return, &stepped.java, &caller);
	if (remember(jvm, sample, stepped) || !has_caller) {
		ret->end = noted.walk.is_past_copy ? UNWIND_END_PAST_COPY : UNWIND_END_NO_RULE;
		return UNWIND_STEP_ENDS;
	}
	*ret = (struct unwind_caller){ .pc = caller.pc, .sp = caller.sp, .fp = caller.fp };
	return UNWIND_STEP_TAKEN;
}

static int splice_frames(struct runtime_instance *instance, const struct runtime_sample *sample,
			 const struct runtime_stack *stack, struct runtime_stack *ret)
{
	const struct hotspot_jvm *jvm = instance->state;
	size_t next = 0;
	if (!is_of_sample(jvm, sample))
		return 0;

	ARRAY_FOREACH(frame, stack->frames) {
		bool is_java = next < jvm->frames.count && frame->native == jvm->frames.items[next].native;
		if (is_java ? hotspot_add_frame(ret, instance, &jvm->frames.items[next++])
			    : runtime_stack_add_copy(ret, frame))
			return -ENOMEM;
	}
	hotspot_name_lock(instance, sample, ret->lock_name);
	return ret->frames.count > 0;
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
	.file_names = (const char *const[]){ "libjvm.so", NULL },
	.file_bytes = sizeof(struct hotspot_tables),
	.recognize = recognize,
	.attach = attach,
	.detach = detach,
	.step = step,
	.splice = splice_frames,
	.name = hotspot_name_frame,
	.thread_name = hotspot_thread_name,
	.reason_of_frames = hotspot_reason_of_frames,
	.advise = advise,
	.tick = tick,
};
