#include "helper/rules/start.h"

#include "base/units.h"
#include "helper/rules/inference.h"

#define MAX_ENTRY_BYTES 160
#define MAX_START_FUNCTION_BYTES (4 * KIB)
#define MAX_CALL_BYTES 7

static bool passes_stack_pointer(const struct instruction *instruction, const struct machine *machine)
{
	const struct effect *effect = instruction->effects;
	return instruction->effect_count && effect->kind == EFFECT_MOVE && effect->base == machine->sp &&
	       effect->value != machine->sp && effect->value != machine->fp;
}

/* A library's entry address may be that of any function, so the code has to look the part too: it runs straight on,
 * and hands the stack that the kernel built to a function. */
bool start_is_entry(const struct image *image, uint64_t address)
{
	struct instruction instruction;
	bool passes_stack = false;
	uint64_t end = image->entry;

	if (!image->entry || address - image->entry >= MAX_ENTRY_BYTES)
		return false;

	while (end - image->entry < MAX_ENTRY_BYTES && image_decode(image, end, &instruction)) {
		end += instruction.size;
		passes_stack |= passes_stack_pointer(&instruction, image->machine);
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_CALL)
			break;
	}
	return passes_stack && address < end;
}

/* Both prepare for pthread_exit() with _setjmp() and a note in the thread's block, and neither ever returns. */
bool start_is_glibc(const struct fde_index *fdes, uint64_t return_address)
{
	struct fde_range function;
	struct instruction instruction;
	bool calls_setjmp = false, uses_thread_block = false, calls_pointer = false;

	if (!fde_index_at(fdes, return_address - 1, &function) ||
	    function.end - function.start > MAX_START_FUNCTION_BYTES)
		return false;

	for (uint64_t address = function.start; address < function.end; address += instruction.size) {
		if (!image_decode(fdes->image, address, &instruction) || instruction.flow == FLOW_RETURN)
			return false;
		uses_thread_block |= instruction.uses_thread_block;
		if (instruction.flow != FLOW_CALL)
			continue;
		if (instruction.target)
			calls_setjmp |= image_has_idiom(fdes->image, instruction.target, IDIOM_SETJMP);
		else
			calls_pointer |= address + instruction.size == return_address;
	}
	return calls_setjmp && uses_thread_block && calls_pointer;
}

static bool follows_indirect_call(const struct image *image, uint64_t address)
{
	struct instruction call;

	for (size_t size = 1; size <= MAX_CALL_BYTES; size++)
		if (image_decode(image, address - size, &call) && call.size == size && call.flow == FLOW_CALL &&
		    !call.target)
			return true;
	return false;
}

/* They end in exit(main(...)) and __pthread_exit(start(...)). */
bool start_is_musl(const struct fde_index *fdes, uint64_t return_address)
{
	const struct machine *machine = fdes->image->machine;
	uint64_t address = return_address;
	struct instruction next;
	struct rule rule;

	if (!image_decode(fdes->image, address, &next))
		return false;
	if (machine->result != machine->first_argument) {
		bool sets_argument = next.effect_count ? next.effects->value == machine->first_argument
						       : next.clobbers == REGISTER_BIT(machine->first_argument);
		address += next.size;
		if (!sets_argument || !image_decode(fdes->image, address, &next))
			return false;
	}
	return next.flow == FLOW_CALL && next.target && follows_indirect_call(fdes->image, return_address) &&
	       !infer_to_return(fdes, next.target, false, &rule) && !infer_to_return(fdes, return_address, true, &rule);
}
