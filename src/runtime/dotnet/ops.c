/* .NET's CoreCLR: its frames are on the native stack, and it describes each one's prologue. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/dotnet/places.h"
#include "runtime/dotnet/step.h"
#include "runtime/dotnet/waiting.h"

#define WORD sizeof(uint64_t)
#define MAX_PUSHED_WORDS 2
#define MAX_EPILOGUE_BYTES 32
/* Code cannot be read once its process has ended. So while a young one keeps running new code, its samples are
 * fetched this often. What an older one loses at its end is a small share. */
#define HURRY_INTERVAL_NS (10 * NS_PER_MS)
#define HURRY_NS (250 * NS_PER_MS)
#define YOUNG_NS (30 * NS_PER_SECOND)
/* A wait that is missed is shorter than this interval, which grows with the time that the process has been watched. */
#define CENSUSES_PER_AGE 8
#define MIN_CENSUS_INTERVAL_NS (50 * NS_PER_MS)
#define MAX_CENSUS_INTERVAL_NS (10 * NS_PER_SECOND)

static void plan_tick(struct runtime_instance *instance)
{
	const struct dotnet_places *places = instance->state;
	uint64_t now_ns = clock_monotonic_ns(), due_ns = instance->tick_ns ?: places->census_ns;

	if (now_ns - places->learnt_ns < HURRY_NS && now_ns - places->attached_ns < YOUNG_NS)
		due_ns = MIN(due_ns ?: FOREVER, now_ns + HURRY_INTERVAL_NS);
	instance->tick_ns = due_ns;
}

static void tick(struct runtime_instance *instance)
{
	struct dotnet_places *places = instance->state;
	if (!process_is_alive(instance->process))
		return;

	if (places->census_ns && places->census_ns <= clock_monotonic_ns()) {
		dotnet_learn_waiting_methods(instance);

		uint64_t now_ns = clock_monotonic_ns(), interval_ns = (now_ns - places->attached_ns) / CENSUSES_PER_AGE;
		places->census_ns = now_ns + MIN(MAX(interval_ns, MIN_CENSUS_INTERVAL_NS), MAX_CENSUS_INTERVAL_NS);
	}
	plan_tick(instance);
}

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	return dotnet_recognize(object, problem, ret_file);
}

static int attach(struct runtime_instance *instance, const void *file, uint64_t bias)
{
	struct dotnet_places *places = instance->state = malloc(sizeof(*places));
	if (!places)
		return -ENOMEM;

	*places =
		(struct dotnet_places){ *(const struct dotnet_runtime *)file, .ranges = TABLE_OF(uint64_t, uint64_t) };
	places->runtime.table += bias;
	places->attached_ns = clock_monotonic_ns();
	instance->tick_ns = places->census_ns = instance->options->snapshots ? places->attached_ns : 0;

	struct dotnet_settings settings = { places->runtime.version.has_start_pointers,
					    places->runtime.version.dynamic_name };
	runtime_publish(instance, places->runtime.table, &settings, sizeof(settings));
	return 0;
}

static size_t known_bytes(const struct runtime_instance *instance)
{
	const struct dotnet_places *places = instance->state;
	return places->bytes + table_bytes(&places->ranges);
}

static void forget(struct runtime_instance *instance)
{
	dotnet_places_forget(instance->state);
}

static void detach(struct runtime_instance *instance)
{
	if (instance->state)
		forget(instance);
	free(instance->state);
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

		struct unwind_code code = input->find_code(ret->pc, input->context);
		struct dotnet_place caller;
		if (code.kind == UNWIND_CODE_JIT &&
				    !dotnet_places_find(instance, sample, ret->pc - 1, code.mapping, &caller)
			    ? caller.function->kind == DOTNET_CODE_METHOD
			    : is_known && code.kind == UNWIND_CODE_FILE)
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
	struct dotnet_place place;
	if (frame->code.kind != UNWIND_CODE_JIT)
		return UNWIND_STEP_DECLINED;

	/* The collector stops threads with a signal, so a frame that is not the leaf may be in its epilogue too. */
	if (!at_return && code.address == input->registers->pc && input->code_bytes)
		code = (struct code){ input->code, 0, input->code_bytes, code.address };
	else if (!at_return && target_read(instance->memory, code.address, bytes, sizeof(bytes)))
		code = (struct code){ bytes, 0, sizeof(bytes), code.address };
	else if (!at_return)
		return UNWIND_STEP_DECLINED;

	int err = dotnet_places_find(instance, sample, frame->address, frame->code.mapping, &place);
	if (!err && place.function->kind == DOTNET_CODE_METHOD)
		return dotnet_step(cursor, place.function, code, ret);
	/* After any other error, it may as well be a method. */
	return !at_return && (!err || err == -ENOENT) ? step_out_of_stub(instance, sample, cursor, frame, !err, ret)
						      : UNWIND_STEP_DECLINED;
}

static void give_name(UNUSED struct runtime_instance *instance, UNUSED const struct runtime_key *key, const void *name,
		      struct runtime_namer *namer)
{
	runtime_namer_add(namer, name, NULL, 0);
}

/* Returns as runtime_stack_add_key(). */
static int add_name(struct runtime_instance *instance, const struct runtime_sample *sample,
		    const struct unwind_frame *frame, struct runtime_stack *ret)
{
	struct dotnet_place place;
	if (frame->code.kind != UNWIND_CODE_JIT ||
	    dotnet_places_find(instance, sample, frame->address, frame->code.mapping, &place))
		return -ENOENT;

	const char *name = place.function->kind == DOTNET_CODE_STUB ? "Stub:call" : place.name;
	struct runtime_key key = { { place.function->start } };
	if (place.function->is_freeable)
		key = (struct runtime_key){ { 0, hash_bytes(name, strlen(name)) } };
	return name[0] ? runtime_stack_add_key(ret, instance, frame, &key, name) : -ENOENT;
}

static int name_frames(struct runtime_instance *instance, const struct runtime_sample *sample,
		       const struct runtime_stack *stack, struct runtime_stack *ret)
{
	bool has_names = false;

	ARRAY_FOREACH(frame, stack->frames) {
		int err = runtime_frame_is_native(frame) ? add_name(instance, sample, frame->native, ret) : -ENOENT;
		has_names |= !err;
		if (err == -ENOENT ? runtime_stack_add_copy(ret, frame) : err)
			return -ENOMEM;
	}
	plan_tick(instance);
	return has_names;
}

static bool advise(UNUSED const struct runtime_instance *instance, struct runtime_advice *ret)
{
	*ret = (struct runtime_advice){ ".NET",
					"assemblies that are collectible or made at run time, and code that first ran "
					"just before the process ended, are named only by a perf map; set "
					"DOTNET_PerfMapEnabled=1" };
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
	.file_names = (const char *const[]){ "libcoreclr.so", "dotnet", NULL },
	.file_bytes = sizeof(struct dotnet_runtime),
	.recognize = recognize,
	.attach = attach,
	.detach = detach,
	.step = step,
	.splice = name_frames,
	.name = give_name,
	.advise = advise,
	.reason_of_frames = reason_of_frames,
	.tick = tick,
	.bytes = known_bytes,
	.shed = forget,
};
