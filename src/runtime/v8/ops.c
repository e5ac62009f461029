/* V8, as Node has it: tells BPF its layout, and names the JavaScript frames of native stacks. */
#include "base/text.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/names.h"
#include "runtime/v8/splice.h"

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	return v8_file_read(object, problem, ret_file);
}

static int attach(struct runtime_instance *instance, const void *file, uint64_t bias)
{
	struct v8_process *v8 = instance->state = calloc(1, sizeof(*v8));
	if (!v8)
		return -ENOMEM;

	v8->file = *(const struct v8_file *)file;
	runtime_publish(instance, v8->file.address + bias, &v8->file.layout, sizeof(v8->file.layout));
	return 0;
}

static void detach(struct runtime_instance *instance)
{
	free(instance->state);
}

static bool advise(UNUSED const struct runtime_instance *instance, struct runtime_advice *ret)
{
	*ret = (struct runtime_advice){ "node",
					"it is WebAssembly or a stub, or its stack was not copied in time to name it; "
					"to name WebAssembly, run Node with --perf-basic-prof" };
	return true;
}

/* The collector stops the compilers' threads too, and waits for them and for its helpers. */
static enum wait_reason reason_of_frames(const struct frame *frames, size_t count)
{
	static const char *const collecting[] = {
		"v8::internal::IsolateSafepoint::",
		"v8::internal::CollectionBarrier::",
		"v8::internal::Heap::CollectGarbage",
		"v8::internal::Heap::PerformGarbageCollection",
	};

	for (const struct frame *frame = frames; frame < frames + count && frame->type != FRAME_JIT; frame++)
		for (size_t i = 0; i < LENGTH(collecting); i++)
			if (text_starts_with(frame->name, collecting[i]))
				return REASON_GC;
	return REASON_NONE;
}

const struct runtime_ops v8_runtime = {
	.missing_frames = "[missing JavaScript frames]",
	.blame = "[javascript]",
	.extra_stacks = 1,
	.file_names = (const char *const[]){ "node", "libnode", NULL },
	.file_bytes = sizeof(struct v8_file),
	.recognize = recognize,
	.attach = attach,
	.detach = detach,
	.step = v8_step,
	.promises_frame_pointer = v8_promises_frame_pointer,
	.splice = v8_splice,
	.is_repeatable = true,
	.name = v8_names_find,
	.reason_of_frames = reason_of_frames,
	.advise = advise,
};
