#include "runtime/ruby/file.h"

#include <string.h>

#include "machine/machine.h"
#include "runtime/ruby/language.h"
#include "runtime/script/native.h"

#define MAX_CALLER_BYTES 512
#define EVALUATOR_PROBES 512
#define EVALUATOR_PROBE_BYTES 16
/* How far before the variable rb_cObject the table of symbols may lie. */
#define MAX_DATA_BYTES (256 * KIB)
/* Its first serial number, and two pointers that are not set yet. */
#define SYMBOLS_WORDS 3

/* The function that this one ends by calling, or 0. */
static uint64_t find_last_call(struct object *object, const struct object_symbol *caller)
{
	const struct machine *machine = machine_find(object_facts(object)->machine, true);
	uint8_t bytes[MAX_CALLER_BYTES];
	size_t size = MIN(caller->size, sizeof(bytes));
	struct instruction instruction;
	uint64_t called = 0;

	if (!machine || !machine->decode || object_read(object, caller->address, bytes, size))
		return 0;
	for (size_t at = 0; at < size; at += instruction.size) {
		if (!machine->decode((struct code){ bytes + at, at, size - at, caller->address + at }, &instruction))
			return 0;
		if (instruction.flow == FLOW_JUMP && !object_symbol_holds(caller, instruction.target))
			return instruction.target;
		if (instruction.flow == FLOW_RETURN)
			return instruction.is_indirect_jump ? 0 : called;
		if (instruction.flow == FLOW_CALL)
			called = instruction.target;
	}
	return 0;
}

/* A function without a symbol still has its bounds in the unwind table. */
static uint64_t measure_function(struct object *object, uint64_t address)
{
	CLEANUP(places_release) struct places places = { 0 };
	uint64_t offsets[EVALUATOR_PROBES], start;
	size_t count = 0;

	if (!object_offset_of(object, address, &start))
		return 0;
	for (size_t i = 0; i < LENGTH(offsets); i++)
		offsets[i] = start + i * EVALUATOR_PROBE_BYTES;
	if (object_lookup_own(object, offsets, LENGTH(offsets), &places))
		return 0;
	while (count < places.places.count && places.places.items[count].function_address == address)
		count++;
	return count ? (count - 1) * EVALUATOR_PROBE_BYTES + 1 : 0;
}

/* It is exported up to 3.2. */
static bool find_evaluator(struct object *object, struct object_symbol *ret)
{
	struct object_symbol caller;

	if (!object_find_symbol(object, "rb_vm_exec", ret))
		return true;
	if (object_find_symbol(object, "rb_iseq_eval_main", &caller))
		return false;
	ret->address = find_last_call(object, &caller);
	ret->size = ret->address ? measure_function(object, ret->address) : 0;
	return ret->size;
}

/* It is never exported. In a stripped file it is known by its first value, going back from the variables that have
 * none. The walk checks the type of all that it finds through it. */
static uint64_t find_symbols(struct object *object, const struct ruby_version *version)
{
	const uint64_t wanted[SYMBOLS_WORDS] = { version->first_serial };
	uint64_t words[OBJECT_MAX_READ_BYTES / sizeof(uint64_t)], offset;
	struct object_symbol symbol;

	if (!object_find_symbol(object, "ruby_global_symbols", &symbol))
		return symbol.address;
	if (object_find_symbol(object, "rb_cObject", &symbol) || symbol.address < MAX_DATA_BYTES)
		return 0;

	uint64_t end = symbol.address & -sizeof(uint64_t), first = end - MAX_DATA_BYTES + sizeof(words);
	while (end > first && !object_offset_of(object, end - 1, &offset))
		end -= sizeof(uint64_t);
	for (; end > first && !object_read(object, end - sizeof(words), words, sizeof(words));
	     end -= sizeof(words) - sizeof(wanted))
		for (size_t i = LENGTH(words) - SYMBOLS_WORDS + 1; i--;)
			if (memcmp(words + i, wanted, sizeof(wanted)) == 0)
				return end - sizeof(words) + i * sizeof(uint64_t);
	return 0;
}

static const struct ruby_version *find_version(const uint32_t numbers[2])
{
	for (const struct ruby_version *row = ruby_versions; row < ruby_versions + LENGTH(ruby_versions); row++)
		if (row->major == numbers[0] && row->minor == numbers[1])
			return row;
	return NULL;
}

int ruby_recognize(struct object *object, struct problem *problem, void *ret_file)
{
	const struct ruby_version *first = ruby_versions, *last = ruby_versions + LENGTH(ruby_versions) - 1;
	struct script_file *file = ret_file;
	struct object_symbol symbol;
	uint32_t numbers[2];

	if (!script_has_symbol(object, "rb_profile_frames") ||
	    object_find_symbol(object, "ruby_api_version", &symbol) ||
	    object_read(object, symbol.address, numbers, sizeof(numbers)))
		return -ENOENT;

	const struct ruby_version *version = find_version(numbers);
	if (!version)
		return problem_set(problem, -ENOTSUP, "Ruby %u.%u is not one of %u.%u to %u.%u; %s", numbers[0],
				   numbers[1], first->major, first->minor, last->major, last->minor,
				   numbers[0] < last->major ? "a newer Ruby would have names"
							    : "a later ebprofd may know it");
	if (!object_facts(object)->is_64_bit)
		return problem_set(problem, -ENOTSUP, "this Ruby is a 32-bit build");
	if (!find_evaluator(object, &file->evaluators[0]))
		return problem_set(problem, -ENOTSUP,
				   "the evaluator of this Ruby cannot be found; install its debug file");

	uint64_t symbols = find_symbols(object, version);
	file->language = &ruby_language;
	file->version = version;
	file->base = symbol.address;
	*SCRIPT_OWN(struct ruby_process, file->settings) =
		(struct ruby_process){ version->layout, symbols ? symbols - file->base : 0 };
	return 0;
}
