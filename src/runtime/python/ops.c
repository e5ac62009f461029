/* CPython: tells BPF where a process's interpreter is, and joins the frames that it recorded to native stacks. */
#include "base/clock.h"
#include "runtime/python/file.h"
#include "runtime/python/greenlet.h"
#include "runtime/python/interpreter.h"
#include "runtime/python/names.h"
#include "runtime/python/splice.h"
#include "runtime/python/thread_name.h"
#include "runtime/python/waits.h"
#include "runtime/script/native.h"

#define FIRST_SNAPSHOT_NS (100 * NS_PER_MS)
#define MAX_SNAPSHOT_INTERVAL_NS (10 * NS_PER_SECOND)

struct sleeper_job {
	pid_t tid;
	struct python_process python;
	uint64_t thread_pointer;
	struct python_threads threads;
	size_t record_bytes;
	uint64_t record[PYTHON_MAX_STACK_BYTES / sizeof(uint64_t)];
};

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	return python_file_read(object, problem, ret_file);
}

static int attach(struct runtime_instance *instance, const void *data, uint64_t bias)
{
	struct python_interpreter *interpreter = calloc(1, sizeof(*interpreter));
	if (!interpreter)
		return -ENOMEM;

	struct python_file *file = &interpreter->file;
	*file = *(const struct python_file *)data;
	file->process.runtime += bias;
	file->process.code_type += bias;
	file->evaluator.address += bias;
	file->cold_evaluator.address += bias;
	interpreter->found_ns = clock_monotonic_ns();

	instance->state = interpreter;
	/* Forks have this address in common, and so share their names. */
	instance->scope = file->process.runtime;
	instance->tick_ns = instance->options->snapshots ? interpreter->found_ns + FIRST_SNAPSHOT_NS : 0;

	struct python_process relative = file->process;
	python_move(&relative, -file->process.code_type);
	runtime_publish(instance, file->process.code_type, &relative, sizeof(relative));
	return 0;
}

static void detach(struct runtime_instance *instance)
{
	struct python_interpreter *interpreter = instance->state;
	if (!interpreter)
		return;

	free(interpreter->threads.threads.items);
	python_snapshot_free(interpreter->snapshot);
	free(interpreter);
}

/* Ever more seldom, so that a short run gets one and a long run pays little. */
static void take_snapshot(struct runtime_instance *instance)
{
	struct python_interpreter *interpreter = instance->state;
	uint64_t now_ns = clock_monotonic_ns();
	if (!process_is_alive(instance->process))
		return;

	struct python_snapshot *snapshot =
		python_snapshot_take(instance->options->io, instance->process, &interpreter->file.process);
	if (snapshot) {
		python_snapshot_free(interpreter->snapshot);
		interpreter->snapshot = snapshot;
	}
	instance->tick_ns = now_ns + MIN((now_ns - interpreter->found_ns) / 2, MAX_SNAPSHOT_INTERVAL_NS);
}

static int run_sleeper_job(void *data)
{
	struct sleeper_job *job = data;
	struct direct_reader memory = direct_reader_of(job->tid);

	job->record_bytes =
		python_read_stack(&memory.reader, &job->python, job->thread_pointer, &job->threads, job->record);
	return 0;
}

static void free_sleeper_job(void *data)
{
	free(((struct sleeper_job *)data)->threads.threads.items);
	free(data);
}

/* NULL if it cannot be read. The whole walk is one job, since its small reads lie on many pages. */
static struct sleeper_job *read_sleeper(struct runtime_instance *instance, const struct runtime_sample *sample)
{
	struct python_interpreter *interpreter = instance->state;
	struct sleeper_job *job = malloc(sizeof(*job));
	if (!job)
		return NULL;

	job->tid = (pid_t)sample->sleeper_tid;
	job->python = interpreter->file.process;
	job->thread_pointer = sample->thread_pointer;
	job->threads = TAKE_OR(interpreter->threads, (struct python_threads){ 0 });
	if (target_io_run(instance->options->io, &(struct target_job){ .pid = sample->process->pid,
								       .run = run_sleeper_job,
								       .abandon = free_sleeper_job,
								       .data = job }))
		return NULL;

	interpreter->threads = job->threads;
	return job;
}

static bool is_evaluator(const struct unwind_frame *frame, const void *context)
{
	const struct python_file *file = context;
	return object_symbol_holds(&file->evaluator, frame->address) ||
	       object_symbol_holds(&file->cold_evaluator, frame->address);
}

/* With -X perf, each call of the evaluator comes from a stub that only repeats the function's name. */
static bool is_stub(const struct runtime_frame *frame)
{
	return runtime_frame_is_native(frame) && frame->native->code.kind == UNWIND_CODE_JIT;
}

static int write_stack(struct runtime_instance *instance, const struct splice *splice,
		       const struct python_record *record, const struct runtime_stack *stack, struct runtime_stack *ret)
{
	bool follows_python = false;
	int err = 0;

	for (size_t i = 0; !err && i < splice->result.count; i++) {
		const struct splice_frame *frame = &splice->result.items[i];

		if (frame->type == SPLICE_MISSING)
			err = runtime_stack_add_missing(ret, instance);
		else if (frame->type == SPLICE_INTERPRETED)
			err = python_names_add(ret, instance, record, python_frame_of(frame->handle));
		else if (!follows_python || !is_stub(&stack->frames.items[frame->native_index]))
			err = runtime_stack_add_copy(ret, &stack->frames.items[frame->native_index]);
		follows_python = frame->type == SPLICE_INTERPRETED;
	}
	if (record->end == PYTHON_END_TOO_DEEP || record->end == PYTHON_END_UNREADABLE)
		runtime_stack_set_cut(ret, instance);
	return err ?: 1;
}

static int splice_frames(struct runtime_instance *instance, const struct runtime_sample *sample,
			 const struct runtime_stack *stack, struct runtime_stack *ret)
{
	struct python_interpreter *interpreter = instance->state;
	CLEANUP(splice_release)
	struct splice splice = { .native_is_whole = sample->native->end == UNWIND_END_ROOT };
	CLEANUP(free) struct sleeper_job *sleeper = NULL;

	interpreter->thread_object = 0;
	int evaluators = script_describe_native(&splice, stack, is_evaluator, &interpreter->file);
	if (evaluators < 0)
		return evaluators;

	struct reader bytes = runtime_record(instance, sample);
	if (!bytes.size && sample->sleeper_tid && (evaluators || !splice.native_is_whole))
		sleeper = read_sleeper(instance, sample);
	if (sleeper)
		bytes = reader_of(sleeper->record, sleeper->record_bytes);

	struct python_record record = { .end = PYTHON_END_NO_FRAMES };
	if (bytes.size)
		record = python_record_of(bytes.bytes, bytes.size);
	if (evaluators && record.end != PYTHON_END_ROOT) {
		struct python_record earlier = python_snapshot_find(interpreter->snapshot, sample->thread_pointer,
								    sample->wait_start_ns, sample->time_ns);
		record = earlier.end == PYTHON_END_ROOT ? earlier : record;
	}
	if (!evaluators && !record.items.size)
		return 0;

	int err = greenlet_splice(&splice, interpreter->file.process.layout.style, record, stack, &ret->has_own_root);
	if (!err && splice.frames.count)
		interpreter->thread_object =
			python_thread_object(&record, python_frame_of(splice.frames.items[splice.frames.count - 1]));
	return err ?: write_stack(instance, &splice, &record, stack, ret);
}

const struct runtime_ops python_runtime = {
	.missing_frames = "[missing Python frames]",
	.blame = "[python]",
	.file_names = (const char *const[]){ "python", "libpython", NULL },
	.file_bytes = sizeof(struct python_file),
	.recognize = recognize,
	.attach = attach,
	.detach = detach,
	.splice = splice_frames,
	.name = python_names_find,
	.thread_name = python_thread_name,
	.reason_of_futex = python_reason_of_futex,
	.reason_of_frames = python_reason_of_frames,
	.tick = take_snapshot,
};
