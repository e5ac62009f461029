/* Erlang's BEAM. A normal scheduler's native stack ends at compiled code, and the frames of the process that it runs
 * take that code's place. A dirty scheduler runs only C code, for a process whose frames go after the scheduler's loop.
 */
#include "runtime/erlang/file.h"
#include "runtime/erlang/record.h"
#include "runtime/erlang/root.h"
#include "runtime/script/access.h"
#include "runtime/script/native.h"

/* In DWARF's numbering: rbp and rbx; x20 and x19. */
#define X86_STACK_REGISTER 6
#define X86_SCHEDULER_REGISTER 3
#define ARM_STACK_REGISTER 20
#define ARM_SCHEDULER_REGISTER 19

/* Stubs use no more of the thread's stack. Code that is deeper in it is from some other JIT compiler, in a NIF. */
#define MAX_STUB_BYTES 256
#define MAX_C_STACK_BYTES (8 * MIB)
#define MAX_ROOT_TRIES 16
/* A dirty scheduler's loop is called by its function, and that by the wrapper of every thread. */
#define DIRTY_LOOP_DEPTH 3
#define SCHEDULER_FRAME "Stub:scheduler"

struct beam {
	/* With the process's addresses. */
	struct erlang_file file;
	struct erlang_root root;
	unsigned root_tries;
	/* Which thread-local word points to a thread's scheduler. */
	bool knows_search_step;
	uint64_t search_step;
	/* From step() to splice(): the register for the Erlang stack, as it was in compiled code. 0 if unknown. */
	uint64_t unwound_stack;
};

struct sleeper_job {
	pid_t tid;
	bool may_search;
	struct script_walk walk;
	size_t record_bytes;
	uint64_t record[RUNTIME_MAX_RECORD_BYTES / sizeof(uint64_t)];
};

struct named_frame {
	const struct erlang_record *record;
	const struct erlang_frame *frame;
};

static bool is_arm64(const struct beam *beam)
{
	return SCRIPT_OWN(const struct erlang_process, beam->file.settings)->layout.is_arm64;
}

static int attach(struct runtime_instance *instance, const void *file, uint64_t bias)
{
	struct beam *beam = instance->state = calloc(1, sizeof(*beam));
	if (!beam)
		return -ENOMEM;

	beam->file = *(const struct erlang_file *)file;
	beam->file.base += bias;
	beam->file.dirty_loop.address += bias;
	beam->file.settings.wants_lines = instance->options->lines;
	/* Keys are made of texts, so all processes can share their names. */
	instance->scope = 0;
	runtime_publish(instance, beam->file.base, &beam->file.settings, sizeof(beam->file.settings));
	return 0;
}

static void detach(struct runtime_instance *instance)
{
	free(instance->state);
}

static bool is_compiled_erlang(const struct erlang_head *head, const struct unwind_frame *frame)
{
	uint64_t depth = head->registers - frame->sp;

	return frame->code.kind == UNWIND_CODE_JIT && !(head->flags & ERLANG_IS_DIRTY) &&
	       (!head->type || frame->sp == head->stack || depth <= MAX_STUB_BYTES || depth > MAX_C_STACK_BYTES);
}

static enum unwind_step step(struct runtime_instance *instance, const struct runtime_sample *sample,
			     const struct cursor *cursor, const struct unwind_frame *frame, UNUSED bool at_return,
			     struct unwind_caller *ret)
{
	struct beam *beam = instance->state;
	struct reader bytes = runtime_record(instance, sample);
	struct erlang_record record;

	erlang_record_read(bytes.bytes, bytes.size, &record);
	if (!is_compiled_erlang(&record.head, frame))
		return UNWIND_STEP_DECLINED;
	beam->unwound_stack = cursor_value(cursor, is_arm64(beam) ? ARM_STACK_REGISTER : X86_STACK_REGISTER);
	ret->end = UNWIND_END_STACK_SWITCH;
	return UNWIND_STEP_ENDS;
}

static int run_sleeper_job(void *data)
{
	struct sleeper_job *job = data;
	struct direct_reader reader = direct_reader_of(job->tid);
	struct script_memory memory = { &reader.reader, job->record };

	job->walk.context = (uintptr_t)&memory;
	job->record_bytes = erlang_walk_sleeper(&job->walk, job->may_search);
	job->walk.context = 0;
	return 0;
}

/* NULL if it cannot be read. */
static struct sleeper_job *read_sleeper(struct runtime_instance *instance, const struct runtime_sample *sample)
{
	const struct machine *machine = machine_of_host();
	const uint64_t *values = sample->input->registers->values;
	struct beam *beam = instance->state;
	struct sleeper_job *job = malloc(sizeof(*job));
	if (!job)
		return NULL;

	job->tid = (pid_t)sample->sleeper_tid;
	job->may_search = !beam->knows_search_step;
	job->walk = (struct script_walk){ .settings = beam->file.settings,
					  .base = beam->file.base,
					  .thread_pointer = sample->thread_pointer,
					  .search_step = beam->search_step };
	SCRIPT_OWN(struct erlang_process, job->walk.settings)->thread = (struct erlang_thread){
		.pc = sample->input->registers->pc,
		.sp = values[machine->sp],
		.fp = values[machine->fp],
		.link = values[machine->return_column],
		.erlang_stack = values[is_arm64(beam) ? ARM_STACK_REGISTER : X86_STACK_REGISTER],
		.scheduler_registers = values[is_arm64(beam) ? ARM_SCHEDULER_REGISTER : X86_SCHEDULER_REGISTER],
	};

	int err = target_io_run(instance->options->io, &(struct target_job){ .pid = sample->process->pid,
									     .run = run_sleeper_job,
									     .abandon = free,
									     .data = job });
	if (err && err != -ETIMEDOUT)
		free(job);
	if (err)
		return NULL;
	if (job->record_bytes) {
		beam->knows_search_step = true;
		beam->search_step = job->walk.search_step;
	}
	return job;
}

static void give_name(UNUSED struct runtime_instance *instance, UNUSED const struct runtime_key *key,
		      const void *context, struct runtime_namer *namer)
{
	const struct named_frame *named = context;
	struct script_frame texts;
	char name[ERLANG_NAME_BYTES];

	if (!named) {
		runtime_namer_add(namer, SCHEDULER_FRAME, NULL, 0);
		return;
	}
	script_record_frame(&named->record->items, named->frame->handle, &texts);
	erlang_name_function(texts.owner, texts.name, named->frame->item.arity, name);
	runtime_namer_add(namer, name, texts.file, texts.file[0] ? named->frame->item.line : 0);
}

static int add_frame(struct runtime_stack *stack, struct runtime_instance *instance, const struct erlang_record *record,
		     const struct erlang_frame *frame)
{
	struct runtime_key key;

	if (frame->item.names.flags & ERLANG_FRAME_MISSING)
		return runtime_stack_add_missing(stack, instance);
	script_record_key(&record->items, frame->handle, key.words);
	key.words[SCRIPT_KEY_WORDS - 1] = (uint64_t)frame->item.line * (ERLANG_MAX_ARITY + 1) + frame->item.arity;
	return runtime_stack_add_key(stack, instance, NULL, &key, &(struct named_frame){ record, frame });
}

static bool is_contradicted(const struct erlang_head *head, uint64_t unwound_stack)
{
	return head->flags & ERLANG_STACK_IS_UNSURE && unwound_stack != head->stack &&
	       unwound_stack >= head->heap_top && unwound_stack <= head->heap_end;
}

static int add_process(struct runtime_stack *stack, struct runtime_instance *instance,
		       const struct erlang_record *record, uint64_t unwound_stack)
{
	CLEANUP(erlang_frames_release) struct erlang_frames found = { 0 };

	if (record->head.flags & ERLANG_IS_SCHEDULING)
		return runtime_stack_add_key(stack, instance, NULL, &(struct runtime_key){ 0 }, NULL);
	if (is_contradicted(&record->head, unwound_stack))
		return runtime_stack_add_missing(stack, instance);

	int err = erlang_record_frames(record, is_arm64(instance->state), &found);
	ARRAY_FOREACH(frame, found.frames)
		err = err ?: add_frame(stack, instance, record, frame);
	return err || record->items.end == SCRIPT_END_ROOT ? err : runtime_stack_add_missing(stack, instance);
}

static struct object *program_of(const struct beam *beam, const struct runtime_sample *sample)
{
	return sample->input->find_code(beam->file.base, sample->input->context).object;
}

static int add_root(struct runtime_stack *stack, struct runtime_instance *instance, const struct runtime_sample *sample,
		    const struct erlang_head *head)
{
	const struct unwind_input *input = sample->input;
	struct beam *beam = instance->state;
	struct erlang_root *root = &beam->root;
	struct object *program = root->count ? NULL : program_of(beam, sample);

	if (program && head->type && beam->root_tries < MAX_ROOT_TRIES) {
		beam->root_tries++;
		erlang_root_find(instance->memory, input, program, head->registers, root);
	}
	stack->has_own_root = root->count;
	for (struct unwind_frame *frame = root->frames; frame < root->frames + root->count; frame++) {
		frame->code = input->find_code(frame->address, input->context);
		if (runtime_stack_add_copy(stack, &(struct runtime_frame){ .native = frame }))
			return -ENOMEM;
	}
	return 0;
}

/* The index of the loop's frame, or else the number of frames. */
static size_t find_dirty_loop(const struct beam *beam, const struct runtime_sample *sample,
			      const struct runtime_stack *stack, bool is_dirty)
{
	const struct object_symbol *loop = &beam->file.dirty_loop;
	const struct object *program = program_of(beam, sample);
	bool may_count = !loop->size && is_dirty && sample->native->end == UNWIND_END_ROOT;

	for (size_t i = stack->frames.count, depth = 0; program && i--;) {
		const struct unwind_frame *frame = stack->frames.items[i].native;
		if (frame && frame->code.object == program &&
		    (may_count ? ++depth == DIRTY_LOOP_DEPTH : object_symbol_holds(loop, frame->address)))
			return i;
	}
	return stack->frames.count;
}

/* It writes every stack anew, so that none is counted in the kernel: a dirty scheduler's looks like any native one. */
static int splice(struct runtime_instance *instance, const struct runtime_sample *sample,
		  const struct runtime_stack *stack, struct runtime_stack *ret)
{
	struct beam *beam = instance->state;
	uint64_t unwound_stack = TAKE_OR(beam->unwound_stack, 0);
	struct reader bytes = runtime_record(instance, sample);
	struct erlang_record record;
	int err = 0;

	CLEANUP(free) struct sleeper_job *sleeper = sample->sleeper_tid ? read_sleeper(instance, sample) : NULL;
	if (sleeper)
		bytes = reader_of(sleeper->record, sleeper->record_bytes);
	erlang_record_read(bytes.bytes, bytes.size, &record);

	bool is_dirty = record.head.flags & ERLANG_IS_DIRTY;
	size_t loop = find_dirty_loop(beam, sample, stack, is_dirty);
	for (size_t i = 0; !err && i < stack->frames.count; i++) {
		const struct runtime_frame *frame = &stack->frames.items[i];
		if (runtime_frame_is_native(frame) && is_compiled_erlang(&record.head, frame->native))
			return add_process(ret, instance, &record, unwound_stack)
				       ?: add_root(ret, instance, sample, &record.head)
				       ?: 1;
		if (i == loop)
			err = add_process(ret, instance, &record, 0);
		err = err ?: runtime_stack_add_copy(ret, frame);
	}

	/* C code that cannot be unwound does not hide who called it. */
	if (!err && record.head.type && loop == stack->frames.count && sample->native->end != UNWIND_END_ROOT &&
	    !(record.head.flags & (ERLANG_IS_SCHEDULING | ERLANG_STACK_IS_UNSURE)))
		err = runtime_stack_add_missing(ret, instance) ?: add_process(ret, instance, &record, 0);
	return err ?: 1;
}

const struct runtime_ops erlang_runtime = {
	.missing_frames = "[missing Erlang frames]",
	.blame = "[erlang]",
	/* The rest only start it. With one of them as the command, the walker is ready in time. */
	.file_names = (const char *const[]){ "beam.", "erl", "escript", "rebar3", "elixir", "iex", "mix", NULL },
	.file_bytes = sizeof(struct erlang_file),
	.recognize = erlang_recognize,
	.attach = attach,
	.detach = detach,
	.step = step,
	.splice = splice,
	.name = give_name,
};
