/* Ruby: steps out of the code that YJIT compiles. */
#include "runtime/ruby/file.h"
#include "runtime/ruby/waits.h"
#include "runtime/script/native.h"
#include "runtime/script/script.h"

/* The three registers that YJIT's entry saves, and all that a stub saves when it calls the compiler. */
#define MAX_FRAME_WORDS 24

/* On x86-64 all the compiled methods that call each other share one native frame. It holds saved registers and nothing
 * else, so the first return address in it is the true one. On arm64 the frame pointer leads on. */
static enum unwind_step step(struct runtime_instance *instance, const struct runtime_sample *sample,
			     const struct cursor *cursor, const struct unwind_frame *frame, UNUSED bool at_return,
			     struct unwind_caller *ret)
{
	const struct script_file *file = instance->state;
	const struct unwind_input *input = sample->input;
	const struct machine *machine = cursor->machine;
	uint64_t slot = cursor_value(cursor, machine->sp), fp = cursor_value(cursor, machine->fp);

	if (frame->code.kind != UNWIND_CODE_JIT || machine->has_link_register)
		return UNWIND_STEP_DECLINED;

	for (size_t i = 0; i < MAX_FRAME_WORDS; i++, slot += machine->word_bytes) {
		uint64_t word = cursor_word(cursor, slot);
		if (!script_is_return(input, machine, word))
			continue;
		if (input->find_code(word, input->context).object !=
		    input->find_code(file->evaluators[0].address, input->context).object)
			break;

		*ret = (struct unwind_caller){ word, slot + machine->word_bytes,
					       fp == slot - machine->word_bytes ? cursor_word(cursor, fp) : fp,
					       UNWIND_END_ROOT };
		return UNWIND_STEP_TAKEN;
	}
	return UNWIND_STEP_DECLINED;
}

const struct runtime_ops ruby_runtime = {
	SCRIPT_OPS,
	.missing_frames = "[missing Ruby frames]",
	.blame = "[ruby]",
	.file_names = (const char *const[]){ "ruby", "libruby", NULL },
	.recognize = ruby_recognize,
	.step = step,
	.reason_of_frames = ruby_reason_of_frames,
};
