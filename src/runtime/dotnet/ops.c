/* .NET's CoreCLR. It never frees ordinary code, so an address that is read late still means what it did at the sample,
 * and BPF has nothing to note. Code that can be freed is left without a name. */
#include <string.h>

#include "base/text.h"
#include "runtime/dotnet/method.h"
#include "runtime/dotnet/step.h"
#include "runtime/runtime.h"

#define MAX_KNOWN_BYTES (8 * MIB)
#define WORD sizeof(uint64_t)
#define MAX_PUSHED_WORDS 2
#define MAX_CALL_BYTES 8
#define MAX_EPILOGUE_BYTES 32
/* For one sample. */
#define MAX_LOOKUPS 512

struct known {
	struct dotnet_function function;
	char name[];
};

struct clr {
	struct dotnet_runtime runtime;
	/* In order of address. A leaf may be anywhere in a function, so a table by key would not do. */
	ARRAY(struct known *) known;
	size_t bytes;
	uint64_t sample_ns;
	size_t lookups;
	/* Of the last call of find(). -ENOENT: the runtime was read, and does not have that code. */
	int last_error;
};

struct lookup {
	pid_t tid;
	struct dotnet_runtime runtime;
	uint64_t address;
	struct dotnet_function function;
	char name[DOTNET_NAME_BYTES];
};

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	return dotnet_recognize(object, problem, ret_file);
}

static int attach(struct runtime_instance *instance, const void *file, uint64_t bias)
{
	struct clr *clr = instance->state = calloc(1, sizeof(*clr));
	if (!clr)
		return -ENOMEM;

	clr->runtime = *(const struct dotnet_runtime *)file;
	clr->runtime.table += bias;
	return 0;
}

static size_t known_bytes(const struct runtime_instance *instance)
{
	return ((const struct clr *)instance->state)->bytes;
}

static void forget(struct runtime_instance *instance)
{
	struct clr *clr = instance->state;

	ARRAY_FOREACH(known, clr->known)
		free(*known);
	free(TAKE(clr->known.items));
	clr->known.count = clr->known.capacity = clr->bytes = 0;
}

static void detach(struct runtime_instance *instance)
{
	if (instance->state)
		forget(instance);
	free(instance->state);
}

/* The first that ends after the address. */
static size_t index_of(const struct clr *clr, uint64_t address)
{
	size_t low = 0, high = clr->known.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (clr->known.items[middle]->function.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct known *recall(const struct clr *clr, uint64_t address)
{
	size_t index = index_of(clr, address);
	return index < clr->known.count && clr->known.items[index]->function.start <= address ? clr->known.items[index]
											      : NULL;
}

static const struct known *keep(struct runtime_instance *instance, const struct lookup *lookup)
{
	struct clr *clr = instance->state;
	size_t size = sizeof(struct known) + strlen(lookup->name) + 1;

	if (clr->bytes > MAX_KNOWN_BYTES)
		forget(instance);
	struct known *known = ARRAY_RESERVE(clr->known, 1) ? NULL : malloc(size);
	if (!known)
		return NULL;

	size_t index = index_of(clr, lookup->address);
	known->function = lookup->function;
	memcpy(known->name, lookup->name, size - sizeof(*known));
	memmove(clr->known.items + index + 1, clr->known.items + index, (clr->known.count++ - index) * sizeof(void *));
	clr->bytes += size + sizeof(void *);
	return clr->known.items[index] = known;
}

static int run_lookup(void *data)
{
	struct lookup *lookup = data;
	struct direct_reader memory = direct_reader_of(lookup->tid);

	lookup->function = dotnet_find_function(&memory.reader, &lookup->runtime, lookup->address);
	if (!lookup->function.method ||
	    !dotnet_method_name(&memory.reader, &lookup->runtime.version, lookup->function.method, lookup->name))
		lookup->name[0] = '\0';
	/* The process may have ended halfway. */
	if (!target_read_word(&memory.reader, lookup->runtime.table))
		return -ESRCH;
	return lookup->function.kind == DOTNET_CODE_UNKNOWN ? -ENOENT : 0;
}

/* Valid until the next call. NULL if it is not the runtime's code, or cannot be read. */
static const struct known *find(struct runtime_instance *instance, const struct runtime_sample *sample,
				uint64_t address)
{
	const struct process *process = instance->process;
	struct clr *clr = instance->state;
	const struct known *known = recall(clr, address);

	if (TAKE_OR(clr->sample_ns, sample->time_ns) != sample->time_ns)
		clr->lookups = 0;
	clr->last_error = 0;
	if (known || !process_is_alive(process) || ++clr->lookups > MAX_LOOKUPS)
		return known;

	CLEANUP(free) struct lookup *lookup = malloc(sizeof(*lookup));
	if (!lookup)
		return NULL;

	*lookup = (struct lookup){ (pid_t)(process->leader_exit_ns ? process->tid : process->pid), clr->runtime,
				   .address = address };
	int err = target_io_run(
		instance->options->io,
		&(struct target_job){ .pid = process->pid, .run = run_lookup, .abandon = free, .data = lookup });
	if (err == -ETIMEDOUT)
		lookup = NULL;
	clr->last_error = err;
	return err ? NULL : keep(instance, lookup);
}

static bool may_be_return(struct runtime_instance *instance, const struct unwind_input *input,
			  const struct cursor *cursor, uint64_t word)
{
	uint8_t bytes[MAX_CALL_BYTES];

	if (!word || input->find_code(word, input->context).kind == UNWIND_CODE_NONE)
		return false;
	return !target_read(instance->memory, word - sizeof(bytes), bytes, sizeof(bytes)) ||
	       cursor->machine->follows_call((struct code){ bytes + sizeof(bytes), sizeof(bytes), 0, word });
}

/* The description may be of later code, so the stack must bear it out: the caller is where the frame pointer leads,
 * or else is the nearest that there can be. */
static bool is_borne_out(struct runtime_instance *instance, const struct unwind_input *input,
			 const struct cursor *cursor, const struct unwind_frame *frame,
			 const struct unwind_caller *caller)
{
	bool is_linked = caller->sp == frame->fp + 2 * WORD;

	for (uint64_t slot = frame->sp; !is_linked && slot + WORD < caller->sp; slot += WORD)
		if (may_be_return(instance, input, cursor, cursor_word(cursor, slot)))
			return false;
	return may_be_return(instance, input, cursor, caller->pc);
}

static void drop(struct clr *clr, uint64_t address)
{
	size_t index = index_of(clr, address);

	free(clr->known.items[index]);
	memmove(clr->known.items + index, clr->known.items + index + 1, (--clr->known.count - index) * sizeof(void *));
}

/* A stub makes no frame, but may push a few words. Some are in none of the runtime's ranges. */
static enum unwind_step step_out_of_stub(struct runtime_instance *instance, const struct runtime_sample *sample,
					 const struct cursor *cursor, const struct unwind_frame *frame, bool is_known,
					 struct unwind_caller *ret)
{
	const struct unwind_input *input = sample->input;

	for (uint64_t pushed = 0; pushed <= (is_known ? MAX_PUSHED_WORDS : 0); pushed++) {
		uint64_t slot = frame->sp + pushed * WORD;
		*ret = (struct unwind_caller){ .pc = cursor_word(cursor, slot), .sp = slot + WORD, .fp = frame->fp };

		enum unwind_code_kind kind = input->find_code(ret->pc, input->context).kind;
		const struct known *caller = kind == UNWIND_CODE_JIT ? find(instance, sample, ret->pc - 1) : NULL;
		if (caller ? caller->function.kind != DOTNET_CODE_STUB : is_known && kind == UNWIND_CODE_FILE)
			return UNWIND_STEP_TAKEN;
	}
	return UNWIND_STEP_DECLINED;
}

static enum unwind_step step(struct runtime_instance *instance, const struct runtime_sample *sample,
			     const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
			     struct unwind_caller *ret)
{
	const struct unwind_input *input = sample->input;
	struct code code = { .address = frame->address + at_return };
	uint8_t bytes[MAX_EPILOGUE_BYTES];
	if (frame->code.kind != UNWIND_CODE_JIT)
		return UNWIND_STEP_DECLINED;

	/* The collector stops threads with a signal, so a frame that is not the leaf may be in its epilogue too. */
	if (!at_return && code.address == input->registers->pc && input->code_bytes)
		code = (struct code){ input->code, 0, input->code_bytes, code.address };
	else if (!at_return && target_read(instance->memory, code.address, bytes, sizeof(bytes)))
		code = (struct code){ bytes, 0, sizeof(bytes), code.address };
	else if (!at_return)
		return UNWIND_STEP_DECLINED;

	/* What was kept about freeable code may be out of date, so it gets a second try. */
	for (int tries = 0; tries < 2; tries++) {
		const struct known *known = find(instance, sample, frame->address);
		if (!known || known->function.kind == DOTNET_CODE_STUB) {
			/* Once the process has ended, unknown code may as well be a method. */
			bool is_stub = !at_return && (known || ((struct clr *)instance->state)->last_error == -ENOENT);
			return is_stub ? step_out_of_stub(instance, sample, cursor, frame, known, ret)
				       : UNWIND_STEP_DECLINED;
		}

		bool is_freeable = known->function.kind == DOTNET_CODE_FREEABLE;
		enum unwind_step result = dotnet_step(cursor, &known->function, code, ret);
		if (!is_freeable || (result == UNWIND_STEP_TAKEN && is_borne_out(instance, input, cursor, frame, ret)))
			return result;
		drop(instance->state, frame->address);
	}
	return UNWIND_STEP_DECLINED;
}

static void give_name(UNUSED struct runtime_instance *instance, UNUSED const struct runtime_key *key, const void *name,
		      struct runtime_namer *namer)
{
	runtime_namer_add(namer, name, NULL, 0);
}

static int name_frames(struct runtime_instance *instance, const struct runtime_sample *sample,
		       const struct runtime_stack *stack, struct runtime_stack *ret)
{
	bool has_names = false;

	ARRAY_FOREACH(frame, stack->frames) {
		bool is_jit = runtime_frame_is_native(frame) && frame->native->code.kind == UNWIND_CODE_JIT;
		const struct known *known = is_jit ? find(instance, sample, frame->native->address) : NULL;
		const char *name = !known ? "" : known->function.kind == DOTNET_CODE_STUB ? "Stub:call" : known->name;

		if (name[0] ? runtime_stack_add_key(ret, instance, frame->native,
						    &(struct runtime_key){ { known->function.start } }, name)
			    : runtime_stack_add_copy(ret, frame))
			return -ENOMEM;
		has_names |= name[0];
	}
	return has_names;
}

static bool advise(UNUSED const struct runtime_instance *instance, struct runtime_advice *ret)
{
	*ret = (struct runtime_advice){ ".NET",
					"dynamic methods, collectible assemblies and code that first ran just before "
					"the process ended are named only by a perf map; set DOTNET_PerfMapEnabled=1" };
	return true;
}

static enum wait_reason reason_of_frames(const struct frame *frames, size_t count)
{
	static const struct {
		const char *start;
		enum wait_reason reason;
	} telling[] = {
		{ "System.Threading.Monitor.Enter", REASON_LOCK },
		{ "System.Threading.Monitor.ReliableEnter", REASON_LOCK },
		{ "System.Threading.Monitor.TryEnter", REASON_LOCK },
		{ "System.Threading.Lock.", REASON_LOCK },
		{ "System.Threading.Thread.Sleep", REASON_TIMER },
	};

	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		for (size_t i = 0; i < LENGTH(telling); i++)
			if (text_starts_with(frame->name, telling[i].start))
				return telling[i].reason;
		if (frame->type == FRAME_JIT && !text_starts_with(frame->name, "System.Threading.") &&
		    !text_starts_with(frame->name, "IL_STUB_"))
			break;
	}
	return REASON_NONE;
}

const struct runtime_ops dotnet_runtime = {
	.file_names = (const char *const[]){ "libcoreclr.so", NULL },
	.file_bytes = sizeof(struct dotnet_runtime),
	.recognize = recognize,
	.attach = attach,
	.detach = detach,
	.step = step,
	.splice = name_frames,
	.name = give_name,
	.advise = advise,
	.reason_of_frames = reason_of_frames,
	.bytes = known_bytes,
	.shed = forget,
};
