/* PHP: finds the executor in a file, and steps out of the code that OPcache compiles. */
#include <elf.h>
#include <string.h>

#include "runtime/php/language.h"
#include "runtime/php/pcre.h"
#include "runtime/php/version.h"
#include "runtime/script/native.h"

/* 8.3.1 is 80301. */
#define ID_PER_MINOR 100
#define ID_PER_MAJOR 10000
#define MAX_MAJOR 20
#define ID_FUNCTION_BYTES 64

#define X86_MOVE_TO_EAX 0xb8
#define ARM64_MOVE_TO_W0 0x52800000
#define ARM64_MOVE_TO_W0_HIGH 0x72a00000
#define ARM64_IMMEDIATE_SHIFT 5
#define ARM64_IMMEDIATE_BITS 16

#define BODY_SAMPLES 8

static bool is_release_id(uint32_t id)
{
	return id >= PHP_MAJOR * ID_PER_MAJOR && id < MAX_MAJOR * ID_PER_MAJOR;
}

/* The constant that a function returns, or 0. */
static uint32_t read_id(struct object *object, const struct object_symbol *function)
{
	uint8_t code[ID_FUNCTION_BYTES];
	size_t size = MIN(function->size, sizeof(code));
	bool is_x86 = object_facts(object)->machine == EM_X86_64;
	uint32_t id = 0, word;

	if (object_read(object, function->address, code, size))
		return 0;
	for (size_t at = is_x86; at + sizeof(word) <= size && !is_release_id(id); at += is_x86 ? 1 : sizeof(word)) {
		memcpy(&word, code + at, sizeof(word));
		uint32_t immediate = (uint16_t)(word >> ARM64_IMMEDIATE_SHIFT);
		uint32_t operation = word ^ immediate << ARM64_IMMEDIATE_SHIFT;

		if (is_x86)
			id = code[at - 1] == X86_MOVE_TO_EAX ? word : 0;
		else if (operation == ARM64_MOVE_TO_W0)
			id = immediate;
		else if (operation == ARM64_MOVE_TO_W0_HIGH)
			id |= immediate << ARM64_IMMEDIATE_BITS;
	}
	return is_release_id(id) ? id : 0;
}

/* 0 if it is not known. */
static uint32_t read_release(struct object *object)
{
	/* Each of these came with its release, and stayed. */
	static const char *const marks[] = { "zend_ce_attribute", "zend_ce_fiber", "zend_ce_sensitive_parameter" };
	struct object_symbol function;

	/* Since 8.3. */
	if (!object_find_symbol(object, "php_version_id", &function))
		return read_id(object, &function);
	for (size_t minor = LENGTH(marks); minor--;)
		if (script_has_symbol(object, marks[minor]))
			return PHP_MAJOR * ID_PER_MAJOR + minor * ID_PER_MINOR;
	return 0;
}

/* A place in the evaluator where its frame is whole. That is anywhere but in the prologue and the epilogues, so of a
 * few places it is the one with the largest frame. */
static uint64_t find_body(struct object *object, const struct object_symbol *evaluator)
{
	uint64_t best = 0;
	int32_t largest = 0;

	for (uint64_t i = 1; i < BODY_SAMPLES; i++) {
		uint64_t offset = evaluator->offset + evaluator->size / BODY_SAMPLES * i;
		const struct rule *rule;
		if (!object_rule(object, offset, false, &rule) && rule->kind == RULE_STEPS &&
		    rule->cfa.operand > largest) {
			largest = rule->cfa.operand;
			best = offset;
		}
	}
	return best - evaluator->offset;
}

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	struct script_file *file = ret_file;
	struct php_process *process = SCRIPT_OWN(struct php_process, file->settings);
	struct object_symbol globals;

	if (object_find_symbol(object, "execute_ex", &file->evaluators[0]))
		return -ENOENT;
	process->is_thread_safe = object_find_symbol(object, "executor_globals", &globals) != 0;
	if (process->is_thread_safe && object_find_symbol(object, "executor_globals_offset", &globals))
		return -ENOENT;

	uint32_t id = read_release(object), minor = id % ID_PER_MAJOR / ID_PER_MINOR;
	if (id / ID_PER_MAJOR != PHP_MAJOR || minor >= LENGTH(php_layouts))
		return problem_set(problem, -ENOTSUP, "this PHP is not one of %d.0 to %d.%zu; %s", PHP_MAJOR, PHP_MAJOR,
				   LENGTH(php_layouts) - 1,
				   id ? "a later ebprofd may know it" : "a newer PHP would have names");
	if (!object_facts(object)->is_64_bit)
		return problem_set(problem, -ENOTSUP, "this PHP is a 32-bit build");

	if (object_find_symbol(object, "execute_ex.cold", &file->evaluators[1]))
		file->evaluators[1] = (struct object_symbol){ 0 };
	file->language = &php_language;
	file->base = globals.address;
	file->body_offset = find_body(object, &file->evaluators[0]);
	process->layout = php_layouts[minor];
	return 0;
}

/* The evaluator jumps to compiled code, which makes no frame of its own. So the evaluator's rule leads to the caller.
 */
static enum unwind_step step(struct runtime_instance *instance, const struct runtime_sample *sample,
			     const struct cursor *cursor, const struct unwind_frame *frame, UNUSED bool at_return,
			     struct unwind_caller *ret)
{
	const struct script_file *file = instance->state;
	const struct unwind_input *input = sample->input;
	const struct rule *rule;
	struct cursor caller = *cursor;
	struct slots slots;

	if (frame->code.kind != UNWIND_CODE_JIT)
		return UNWIND_STEP_DECLINED;

	struct unwind_code body = input->find_code(file->evaluators[0].address + file->body_offset, input->context);
	if (!php_language.is_compiled_script(frame))
		return php_pcre_step(instance, input, cursor, body.object, ret);
	if (!body.object || object_rule(body.object, body.offset, false, &rule) || rule->kind != RULE_STEPS ||
	    cursor_step(&caller, rule, &slots) || !script_is_return(input, cursor->machine, caller.values[RULE_PC])) {
		ret->end = UNWIND_END_NO_RULE;
		return UNWIND_STEP_ENDS;
	}

	*ret = (struct unwind_caller){ caller.values[RULE_PC], cursor_value(&caller, cursor->machine->sp),
				       cursor_value(&caller, cursor->machine->fp), UNWIND_END_ROOT };
	return UNWIND_STEP_TAKEN;
}

const struct runtime_ops php_runtime = {
	SCRIPT_OPS,
	.missing_frames = "[missing PHP frames]",
	.blame = "[php]",
	.file_names = (const char *const[]){ "php", "libphp", NULL },
	.recognize = recognize,
	.step = step,
};
