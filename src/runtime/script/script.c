#include "runtime/script/script.h"

#include "base/text.h"
#include "runtime/script/access.h"
#include "runtime/script/native.h"

struct sleeper_job {
	pid_t tid;
	const struct script_language *language;
	struct script_walk walk;
	size_t record_bytes;
	uint64_t record[RUNTIME_MAX_RECORD_BYTES / sizeof(uint64_t)];
};

struct recorded_frame {
	const struct script_record *record;
	uint64_t handle;
};

int script_attach(struct runtime_instance *instance, const void *data, uint64_t bias)
{
	struct script_file *file = instance->state = malloc(sizeof(*file));
	if (!file)
		return -ENOMEM;

	*file = *(const struct script_file *)data;
	file->base += bias;
	for (size_t i = 0; i < SCRIPT_EVALUATORS; i++)
		file->evaluators[i].address += bias;
	file->settings.wants_lines = instance->options->lines;

	/* Forks have this address in common, and so share their names. */
	instance->scope = file->base;
	runtime_publish(instance, file->base, &file->settings, sizeof(file->settings));
	return 0;
}

void script_detach(struct runtime_instance *instance)
{
	free(instance->state);
}

static int run_sleeper_job(void *data)
{
	struct sleeper_job *job = data;
	struct direct_reader reader = direct_reader_of(job->tid);
	struct script_memory memory = { &reader.reader, job->record };

	job->walk.context = (uintptr_t)&memory;
	job->record_bytes = job->language->walk(&job->walk);
	job->walk.context = 0;
	return 0;
}

/* NULL if it cannot be read. The whole walk is one job, since its small reads lie on many pages. */
static struct sleeper_job *read_sleeper(struct runtime_instance *instance, const struct runtime_sample *sample)
{
	const struct script_file *file = instance->state;
	struct sleeper_job *job = malloc(sizeof(*job));
	if (!job)
		return NULL;

	job->tid = (pid_t)sample->sleeper_tid;
	job->language = file->language;
	job->walk = (struct script_walk){ .settings = file->settings,
					  .base = file->base,
					  .thread_pointer = sample->thread_pointer };
	struct target_job work = { .pid = sample->process->pid, .run = run_sleeper_job, .abandon = free, .data = job };
	return target_io_run(instance->options->io, &work) ? NULL : job;
}

static bool is_compiled_script(const struct script_language *language, const struct unwind_frame *frame)
{
	return frame->code.kind == UNWIND_CODE_JIT && language->is_compiled_script &&
	       language->is_compiled_script(frame);
}

static bool is_evaluator(const struct unwind_frame *frame, const void *context)
{
	const struct script_file *file = context;

	for (size_t i = 0; i < SCRIPT_EVALUATORS; i++)
		if (object_symbol_holds(&file->evaluators[i], frame->address))
			return true;
	return file->language->compiles_into_evaluator && is_compiled_script(file->language, frame);
}

static int add_frame(struct runtime_stack *stack, struct runtime_instance *instance, const struct script_record *record,
		     uint64_t handle)
{
	struct runtime_key key;

	script_record_key(record, handle, key.words);
	return runtime_stack_add_key(stack, instance, NULL, &key, &(struct recorded_frame){ record, handle });
}

static int write_stack(struct runtime_instance *instance, const struct splice *splice,
		       const struct script_record *record, const struct runtime_stack *stack, struct runtime_stack *ret)
{
	const struct script_file *file = instance->state;
	int err = ARRAY_RESERVE(ret->frames, splice->result.count);

	for (size_t i = 0; !err && i < splice->result.count; i++) {
		const struct splice_frame *frame = &splice->result.items[i];
		const struct runtime_frame *native =
			frame->type == SPLICE_NATIVE ? &stack->frames.items[frame->native_index] : NULL;

		if (frame->type == SPLICE_MISSING)
			err = runtime_stack_add_missing(ret, instance);
		else if (!native)
			err = add_frame(ret, instance, record, frame->handle);
		/* Compiled code has no name but that of the interpreter's frame, which is there already. */
		else if (!splice->frames.count || !runtime_frame_is_native(native) ||
			 !is_compiled_script(file->language, native->native))
			err = runtime_stack_add_copy(ret, native);
	}
	if (record->end == SCRIPT_END_TOO_DEEP || record->end == SCRIPT_END_UNREADABLE)
		runtime_stack_set_cut(ret, instance);
	return err ?: 1;
}

/* The last frame of a native stack that was cut short, if that frame is in the interpreter's file. */
static const struct unwind_frame *find_cut_frame(const struct script_file *file, const struct runtime_sample *sample)
{
	const struct unwind_result *native = sample->native;
	const struct unwind_input *input = sample->input;
	if (native->end == UNWIND_END_ROOT || !native->count)
		return NULL;

	const struct unwind_frame *last = &native->frames[native->count - 1];
	const struct object *own = input->find_code(file->evaluators[0].address, input->context).object;
	return own && last->code.object == own ? last : NULL;
}

/* Nothing is missing of a fiber's stack once it has come through all the calls of the evaluator. */
static bool is_whole_fiber(const struct script_language *language, const struct script_record *record,
			   const struct splice *splice, size_t evaluators)
{
	struct script_frame outermost;

	if (!language->may_begin_fiber || record->end != SCRIPT_END_ROOT || !splice->frames.count ||
	    evaluators < splice->calls.count)
		return false;
	script_record_frame(record, splice->frames.items[splice->frames.count - 1], &outermost);
	return language->may_begin_fiber(&outermost);
}

int script_splice(struct runtime_instance *instance, const struct runtime_sample *sample,
		  const struct runtime_stack *stack, struct runtime_stack *ret)
{
	const struct script_file *file = instance->state;
	const struct unwind_frame *cut = find_cut_frame(file, sample);
	bool is_own_thread = cut && file->language->is_thread_start && file->language->is_thread_start(cut);
	CLEANUP(splice_release)
	struct splice splice = { .native_is_whole = sample->native->end == UNWIND_END_ROOT || is_own_thread };
	CLEANUP(free) struct sleeper_job *sleeper = NULL;

	int evaluators = script_describe_native(&splice, stack, is_evaluator, file);
	if (evaluators < 0)
		return evaluators;

	struct reader bytes = runtime_record(instance, sample);
	if (!bytes.size && sample->sleeper_tid && (evaluators || !splice.native_is_whole))
		sleeper = read_sleeper(instance, sample);
	if (sleeper)
		bytes = reader_of(sleeper->record, sleeper->record_bytes);

	/* Outside its evaluator the interpreter is starting or ending, and its list may be stale. */
	struct script_record record = script_record_of(bytes.bytes, bytes.size);
	if (!evaluators && splice.native_is_whole && !record.is_in_fiber)
		record = script_record_of(NULL, 0);
	if (!evaluators && !record.items.size && !is_own_thread)
		return 0;

	int err = script_record_splice(&record, &splice);
	ret->has_own_root |= is_own_thread;
	if (!err && cut && !is_own_thread && is_whole_fiber(file->language, &record, &splice, evaluators)) {
		ret->has_own_root = splice.native_is_whole = true;
		err = script_record_splice(&record, &splice);
	}
	return err ?: write_stack(instance, &splice, &record, stack, ret);
}

void script_name(struct runtime_instance *instance, UNUSED const struct runtime_key *key, const void *context,
		 struct runtime_namer *namer)
{
	const struct script_language *language = ((const struct script_file *)instance->state)->language;
	const struct recorded_frame *recorded = context;
	struct script_frame frame;
	char function[SCRIPT_FUNCTION_BYTES], text[sizeof(function) + sizeof(frame.file) + sizeof(" ()")];

	script_record_frame(recorded->record, recorded->handle, &frame);
	language->name_function(&frame, function);
	snprintf(text, sizeof(text), "%s (%s)", function,
		 frame.flags & SCRIPT_IS_BUILT_IN ? "built-in"
		 : frame.file[0]                  ? text_base_name(frame.file)
						  : "?");

	uint32_t line = frame.place.code ? language->find_line(instance->state, instance->memory, &frame)
					 : frame.place.position;
	if (frame.place.code && !line)
		runtime_namer_set_provisional(namer);
	runtime_namer_add(namer, text, frame.file, line);
}
