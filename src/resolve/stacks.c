/* The user part of one record: unwound, joined with a runtime's frames, and made into places. */
#include <stddef.h>
#include <string.h>

#include "base/text.h"
#include "resolve/early_unwind.h"
#include "resolve/fp_allowlist.h"
#include "resolve/other_stacks.h"
#include "resolve/resolver.h"
#include "resolve/stack_lessons.h"

/* With room for a mark. */
#define MAX_PLACES (RUNTIME_MAX_FRAMES + 1)

struct stack_scratch {
	struct unwind_result unwound;
	struct unwind_reads reads;
	uint32_t places[MAX_PLACES];
};

/* What a stack that repeats an earlier one gets from it. */
struct repeated_trace {
	uint64_t expiry_ns;
	uint32_t user;
	uint32_t thread;
	uint32_t runtime_lock;
};

/* Its code is that of the mapping's first byte. */
struct known_mapping {
	uint64_t start;
	uint64_t size;
	struct unwind_code code;
};

struct lookup {
	struct resolver *resolver;
	struct process *process;
	const struct stack_record *record;
	struct unwind_result *unwound;
	uint32_t *places;
	/* NULL unless the stack is of a kind that is likely to repeat. */
	struct unwind_reads *reads;
	struct repeat repeat;
	/* The last two mappings that held a frame, as most frames are in the same as the one before. */
	struct known_mapping recent[2];
};

/* Besides anonymous memory, a runtime keeps its code in memory files, or compiles it ahead of time into PE files. Some
 * names tell that even when the file can no longer be opened. */
static bool is_runtimes_code(const char *path, int error)
{
	return (error == -ENOEXEC && text_starts_with(path, "/memfd:")) ||
	       (error && (text_ends_with(path, ".dll") || text_starts_with(path, "/memfd:doublemapper")));
}

static uint64_t first_time_of(const struct stack_record *record)
{
	return record->flags & STACK_COUNTED ? record->first_ns : record->time_ns;
}

static struct known_mapping find_mapping(const struct lookup *lookup, uint64_t address)
{
	const struct stack_record *record = lookup->record;
	struct mapping *mapping = process_find_mapping(lookup->process, address, record->time_ns);

	/* A count covers up to a second, and is named only where the mappings at both its ends agree. */
	if (!mapping || ((record->flags & STACK_COUNTED) &&
			 mapping != process_find_mapping(lookup->process, address, record->first_ns)))
		return (struct known_mapping){ .code.kind = UNWIND_CODE_NONE };

	struct known_mapping found = { mapping->start,
				       mapping->end - mapping->start,
				       { .kind = UNWIND_CODE_JIT, .mapping = mapping } };
	struct module *module = modules_open(lookup->resolver->namers.modules, lookup->process, mapping);
	if (mapping->path[0] && !(module && is_runtimes_code(mapping->path, module->error)))
		found.code = (struct unwind_code){ UNWIND_CODE_FILE, module ? module->object : NULL, mapping->offset,
						   mapping };
	return found;
}

static struct unwind_code find_code(uint64_t address, void *context)
{
	struct lookup *lookup = context;
	struct known_mapping *recent = lookup->recent, found = recent[0];

	if (address - found.start >= found.size) {
		found = address - recent[1].start < recent[1].size ? recent[1] : find_mapping(lookup, address);
		recent[1] = TAKE_OR(recent[0], found);
	}
	if (found.code.kind == UNWIND_CODE_FILE)
		found.code.offset += address - found.start;
	return found.code;
}

static struct module *module_of(const struct resolver *resolver, const struct unwind_code *code)
{
	const struct mapping *mapping = code->mapping;
	return code->kind == UNWIND_CODE_FILE ? modules_find(resolver->namers.modules, mapping->module_id) : NULL;
}

static int add_frame(const struct lookup *lookup, struct stack_table *stacks, const struct unwind_frame *frame,
		     uint32_t *ret_place)
{
	const struct module *module = module_of(lookup->resolver, &frame->code);

	if (module)
		return stack_table_add_native(stacks, module, frame->code.offset, ret_place);
	if (frame->code.kind != UNWIND_CODE_JIT)
		return stack_table_add_named(stacks, &(struct frame){ .name = "[unknown]" }, ret_place);

	/* It is named when the window ends, and must be remembered until then. */
	lookup->process->has_counts = true;
	return stack_table_add_jit(stacks, lookup->process, frame->address, first_time_of(lookup->record), ret_place);
}

static int add_runtime_frame(const struct lookup *lookup, struct stack_table *stacks, const struct runtime_frame *frame,
			     uint32_t *ret_place)
{
	if (frame->names)
		return stack_table_add_runtime(stacks, lookup->process, frame->names, ret_place);
	if (frame->marker)
		return stack_table_add_marker(stacks, frame->marker, ret_place);
	return add_frame(lookup, stacks, frame->native, ret_place);
}

static void ask_for_other_stacks(const struct lookup *lookup)
{
	struct process_notes *notes = lookup->process->notes;
	const struct stack_record *record = lookup->record;
	const struct unwind_result *result = lookup->unwound;

	if (!notes || record->origin.source == SOURCE_LISTED)
		return;
	/* Later samples will have the frame-pointer chain, which costs less than a copy and may be enough. */
	if (result->wanted_address && !record->chain_frames && result->frames[result->count - 1].keeps_frame_pointer)
		return;

	if (!notes->stack_lessons && result->wanted_address)
		notes->stack_lessons = calloc(1, sizeof(*notes->stack_lessons));
	if (notes->stack_lessons && stack_lessons_learn(notes->stack_lessons, record, result))
		programs_want_stacks(lookup->resolver->programs, record->origin.pid, &notes->stack_lessons->wanted);
}

/* A chain stops at libc's start frame. What copies have shown beyond it is added, so that both routes agree. */
static void extend_chain(struct lookup *lookup)
{
	struct process_notes *notes = lookup->process->notes;
	struct unwind_result *result = lookup->unwound;

	if (!notes || result->end != UNWIND_END_ROOT || !result->count)
		return;
	for (const uint64_t *address = fp_allowlist_beyond(notes->proofs, result->frames[result->count - 1].address);
	     *address; address++)
		result->frames[result->count++] =
			(struct unwind_frame){ .address = *address, .code = find_code(*address, lookup) };
}

static struct runtime_sample sample_of(const struct lookup *lookup, const struct stack_view *view,
				       const struct unwind_input *input)
{
	const struct stack_record *record = view->record;
	enum stack_source source = record->origin.source;

	return (struct runtime_sample){
		.process = lookup->process,
		.tid = record->origin.tid,
		.first_ns = first_time_of(record),
		.time_ns = record->time_ns,
		.input = input,
		.native = lookup->unwound,
		.runtime = record->runtime,
		.record = view->runtime,
		.record_bytes = record->runtime_bytes,
		.sleeper_tid = source == SOURCE_LISTED ? record->origin.tid : 0,
		.thread_pointer = record->thread_pointer,
		.wait_start_ns = source == SOURCE_WAIT || source == SOURCE_LISTED ? record->wait_start_ns : 0,
	};
}

/* Leaves the native frames in lookup->unwound, and gives those of the runtimes. */
static int unwind(struct lookup *lookup, const struct stack_view *view, const struct unwind_stack *stack,
		  struct runtime_stack *ret)
{
	struct resolver *resolver = lookup->resolver;
	const struct stack_record *record = view->record;
	struct unwind_registers registers = unwind_registers_of(record);
	struct unwind_input input = {
		.find_code = find_code,
		.context = lookup,
		.registers = &registers,
		.code = record->code,
		.code_bytes = record->flags & STACK_HAS_CODE ? sizeof(record->code) : 0,
		.chain = view->chain,
		.chain_count = record->chain_frames,
		.reads = lookup->reads,
	};

	struct runtime_sample sample = sample_of(lookup, view, &input);
	if (!stack) {
		runtimes_unwind(resolver->runtimes, &sample, lookup->unwound);
		extend_chain(lookup);
		return runtimes_see_stack(resolver->runtimes, &sample, ret);
	}

	CLEANUP(other_stacks_release) struct other_stacks others = { 0 };
	input.stack = *stack;
	other_stacks_split(&others, record, &input);
	if (early_unwind_use(view->early, resolver, lookup->process, lookup->unwound)) {
		lookup->reads = NULL;
	} else {
		do
			runtimes_unwind(resolver->runtimes, &sample, lookup->unwound);
		while (other_stacks_read(&others, resolver->io, record, lookup->unwound->wanted_address, &input));
	}
	ask_for_other_stacks(lookup);
	runtimes_tune_capture(resolver->runtimes, &sample, record->needs);

	struct process_notes *notes = lookup->process->notes;
	int err = runtimes_see_stack(resolver->runtimes, &sample, ret);
	if (!err && !ret->frames.count && notes &&
	    fp_allowlist_learn(&notes->proofs, resolver->programs, record, lookup->unwound))
		lookup->process->has_counts = true;
	return err;
}

static int add_blame(const struct lookup *lookup, struct stack_table *stacks, const struct runtime_stack *spliced,
		     uint32_t *ret_place)
{
	const struct unwind_code *code = &lookup->unwound->blame;
	const struct mapping *mapping = code->mapping;

	if (lookup->unwound->end == UNWIND_END_ROOT || spliced->has_own_root)
		return stack_table_add_marker(stacks, spliced->blame, ret_place);
	if (code->kind == UNWIND_CODE_NONE)
		return stack_table_add_marker(stacks, "[unmapped]", ret_place);
	return stack_table_add_marker(stacks, code->kind == UNWIND_CODE_JIT ? "[jit]" : mapping->path, ret_place);
}

/* Its key is 0 if it is not worth keeping. Only a thread that is in a system call comes back to the same instruction
 * often enough, and the runtimes' frames of a sleeper are not in its record. */
static struct repeat repeat_of(const struct resolver *resolver, const struct process *process,
			       const struct stack_view *view, const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;

	if (!stack || (int32_t)record->registers[REGISTER_SYSCALL] < 0 || record->origin.source == SOURCE_LISTED ||
	    record->other_stack_count || record->time_ns <= process_code_changed_ns(process))
		return (struct repeat){ 0 };

	repeats_note_hasher *hash_notes = runtimes_note_hasher(resolver->runtimes, record->runtime);
	const uint64_t circumstances[] = {
		process->serial,       process_code_changed_ns(process),
		record->origin.tid,    record->code_pages,
		record->callers_proof, record->needs,
		record->runtime,       hash_notes ? 0 : hash_bytes(view->runtime, record->runtime_bytes),
	};
	struct unwind_registers registers = unwind_registers_of(record);
	uint64_t key = repeats_key(&(struct unwind_input){ .registers = &registers, .stack = *stack },
				   hash_bytes(circumstances, sizeof(circumstances)));
	return (struct repeat){ key, stack, hash_notes, reader_of(view->runtime, record->runtime_bytes) };
}

static bool repeat_trace(struct stack_table *stacks, const struct repeat *repeat, const struct stack_record *record,
			 struct trace *trace)
{
	const struct repeated_trace *earlier = repeat->key ? repeats_find(&stacks->repeats, repeat) : NULL;
	if (!earlier || record->time_ns >= earlier->expiry_ns)
		return false;

	trace->end = UNWIND_END_ROOT;
	trace->user = earlier->user;
	trace->thread = earlier->thread;
	trace->runtime_lock = earlier->runtime_lock;
	return true;
}

/* A frame that has no name now may get one later. */
static bool is_final(const struct lookup *lookup, const struct runtime_stack *spliced)
{
	const struct unwind_result *result = lookup->unwound;

	for (size_t i = 0; i < (spliced->frames.count ?: result->count); i++) {
		const struct runtime_frame frame = spliced->frames.count
							   ? spliced->frames.items[i]
							   : (struct runtime_frame){ .native = &result->frames[i] };
		if (!frame.names && (frame.marker || !frame.native->code.object))
			return false;
	}
	return result->end == UNWIND_END_ROOT && result->frames[0].code.object && !spliced->blame && !spliced->may_vary;
}

static void keep_for_repeats(const struct lookup *lookup, struct stack_table *stacks,
			     const struct runtime_stack *spliced, const struct trace *trace)
{
	struct repeated_trace kept = { spliced->thread_name_expiry_ns ?: UINT64_MAX, trace->user, trace->thread,
				       trace->runtime_lock };

	if (!stacks->repeats.max_bytes)
		stacks->repeats = repeats_of(sizeof(kept), lookup->resolver->max_repeat_bytes);
	if (is_final(lookup, spliced))
		repeats_add(&stacks->repeats, &lookup->repeat, lookup->reads, &kept);
}

static int trace_user(struct lookup *lookup, struct stack_table *stacks, const struct stack_view *view,
		      const struct unwind_stack *stack, struct trace *trace)
{
	const struct unwind_result *result = lookup->unwound;
	CLEANUP(runtime_stack_release) struct runtime_stack spliced = { 0 };
	size_t count = 0;

	int err = unwind(lookup, view, stack, &spliced);
	for (; !err && count < (spliced.frames.count ?: result->count); count++)
		err = spliced.frames.count
			      ? add_runtime_frame(lookup, stacks, &spliced.frames.items[count], &lookup->places[count])
			      : add_frame(lookup, stacks, &result->frames[count], &lookup->places[count]);

	if (!err && spliced.thread_name[0])
		err = stack_table_add_named(stacks, &(struct frame){ .name = spliced.thread_name }, &trace->thread);
	if (spliced.lock_name[0])
		trace->runtime_lock = label_texts_add(
			&stacks->texts, (struct text_sort){ .pid = lookup->process->pid, .reason = REASON_EVENT },
			spliced.lock_name);

	enum unwind_end end = spliced.has_own_root ? UNWIND_END_ROOT : result->end;
	trace->end = end == UNWIND_END_ROOT && spliced.blame ? END_INTERPRETER : end;
	if (!err && trace->end != UNWIND_END_ROOT)
		err = stack_table_add_marker(stacks, "[truncated]", &lookup->places[count++]) ||
		      add_blame(lookup, stacks, &spliced, &trace->blame);
	if (err || stack_table_add_stack(stacks, lookup->places, count, &trace->user))
		return -ENOMEM;
	if (lookup->reads)
		keep_for_repeats(lookup, stacks, &spliced, trace);
	return 0;
}

int resolver_trace_user(struct resolver *resolver, struct stack_table *stacks, struct process *process,
			const struct stack_view *view, const struct unwind_stack *stack, struct trace *trace)
{
	struct repeat repeat = repeat_of(resolver, process, view, stack);
	if (repeat_trace(stacks, &repeat, view->record, trace))
		return 0;

	struct stack_scratch *scratch = resolver->spare_scratch.count
						? resolver->spare_scratch.items[--resolver->spare_scratch.count]
						: malloc(sizeof(*scratch));
	if (!scratch)
		return -ENOMEM;

	struct lookup lookup = { resolver,          process,         view->record,
				 &scratch->unwound, scratch->places, .reads = repeat.key ? &scratch->reads : NULL,
				 .repeat = repeat };
	int err = trace_user(&lookup, stacks, view, stack, trace);
	if (ARRAY_PUSH(resolver->spare_scratch, scratch))
		free(scratch);
	return err;
}
