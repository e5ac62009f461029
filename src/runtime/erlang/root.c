/* The return address lies a little above the scheduler's registers, among what earlier calls have left there. It is
 * known by its call: that is of process_main(), which ends with a jump to compiled code. */
#include "runtime/erlang/root.h"

#include <string.h>

#include "machine/machine.h"
#include "runtime/erlang/layout.h"

#define STACK_WORDS 256
#define ALIGNMENT_WORDS 2
#define X86_CALL_BYTES 5
#define ARM_CALL_BYTES 4
#define MAX_CALLEE_BYTES 512
/* The wrapper of every thread, and the scheduler's function. */
#define PROGRAM_FRAMES 2

static bool ends_with_indirect_jump(const struct machine *machine, struct object *program, uint64_t function)
{
	struct instruction instruction;
	uint8_t bytes[MAX_CALLEE_BYTES];

	if (object_read(program, function, bytes, sizeof(bytes)))
		return false;
	for (size_t at = 0; at < sizeof(bytes); at += instruction.size) {
		if (!machine->decode((struct code){ bytes + at, at, sizeof(bytes) - at, function + at }, &instruction))
			return false;
		if (instruction.is_indirect_jump || instruction.flow == FLOW_RETURN)
			return instruction.flow != FLOW_RETURN;
	}
	return false;
}

static bool returns_from_compiled_code(const struct unwind_input *input, struct object *program, uint64_t word)
{
	const struct machine *machine = machine_of_host();
	size_t size = machine->has_link_register ? ARM_CALL_BYTES : X86_CALL_BYTES;
	struct unwind_code code = input->find_code(word - size, input->context);
	struct instruction call;
	uint8_t bytes[X86_CALL_BYTES];
	uint64_t address;

	return code.object == program && object_address_of(program, code.offset, &address) &&
	       !object_read(program, address, bytes, size) &&
	       machine->decode((struct code){ bytes, 0, size, address }, &call) && call.flow == FLOW_CALL &&
	       call.size == size && call.target && ends_with_indirect_jump(machine, program, call.target);
}

static bool is_root(const struct unwind_result *result, const struct object *program)
{
	size_t own = 0;

	for (size_t i = 0; i < result->count; i++)
		own += result->frames[i].code.object == program;
	return result->end == UNWIND_END_ROOT && result->count <= ERLANG_MAX_ROOT_FRAMES && own == PROGRAM_FRAMES;
}

void erlang_root_find(struct target_reader *memory, const struct unwind_input *input, struct object *program,
		      uint64_t registers, struct erlang_root *ret)
{
	const struct machine *machine = machine_of_host();
	CLEANUP(free) struct unwind_result *result = malloc(sizeof(*result));
	uint64_t words[STACK_WORDS], start = registers + ERLANG_REGISTERS_MIN_BYTES;
	struct unwind_stack stack = { start, words, target_read_some(memory, start, words, sizeof(words)) };
	struct unwind_registers caller = { 0 };

	for (size_t above = stack.size / sizeof(*words) & -ALIGNMENT_WORDS; result && above; above -= ALIGNMENT_WORDS) {
		uint64_t word = words[above - 1] & machine->address_mask;
		if (!returns_from_compiled_code(input, program, word))
			continue;

		/* Compiled code has overwritten the frame pointer, so each place that it can have had is tried. */
		caller.pc = word - 1;
		caller.values[machine->sp] = start + above * sizeof(*words);
		for (uint64_t fp = caller.values[machine->sp]; fp < start + stack.size;
		     fp += ALIGNMENT_WORDS * sizeof(*words)) {
			caller.values[machine->fp] = fp;
			unwind_copy(&(struct unwind_input){ input->find_code, input->context, &caller, .stack = stack },
				    result);
			if (is_root(result, program)) {
				ret->count = result->count;
				memcpy(ret->frames, result->frames, ret->count * sizeof(*ret->frames));
				return;
			}
		}
	}
}
