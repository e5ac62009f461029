#include "runtime/v8/file.h"

#include <errno.h>
#include <stdio.h>

#define VERSION(major, minor) ((major)*100 + (minor))
#define FIRST_MAJOR 10
#define LAST_MAJOR 14
#define MAGLEV_VERSION VERSION(13, 6)
#define MAX_SYMBOL_BYTES 128

/* In a SharedFunctionInfo, from its flags. The neighbours' own symbols change their names with every few releases. */
#define SCRIPT_BEFORE_FLAGS 16
#define NAME_BEFORE_FLAGS 32
#define NUMBER_AFTER_FLAGS 4

#define SCOPE_RANGE 32

/* Of V8 10 and 11, which export fewer. */
#define OLD_INLINING_INDEX 7
#define OLD_LITERALS_INDEX 2
#define OLD_DEOPTIMIZATION 16
#define OLD_START 40
#define OLD_SIZE 56

struct constants {
	struct object *object;
	/* The first that was needed and absent. */
	const char *lacking;
};

static bool read_integer(struct object *object, const char *name, int32_t *ret)
{
	struct object_symbol symbol;
	return !object_find_symbol(object, name, &symbol) && !object_read(object, symbol.address, ret, sizeof(*ret));
}

static int32_t constant_or(const struct constants *constants, const char *name, int32_t otherwise)
{
	char symbol[MAX_SYMBOL_BYTES];
	int32_t value;

	snprintf(symbol, sizeof(symbol), "v8dbg_%s", name);
	return read_integer(constants->object, symbol, &value) ? value : otherwise;
}

static int32_t constant(struct constants *constants, const char *name)
{
	int32_t value = constant_or(constants, name, 0);

	if (!value && !constants->lacking)
		constants->lacking = name;
	return value;
}

static struct v8_layout read_layout(struct constants *constants)
{
	int32_t flags = constant(constants, "class_SharedFunctionInfo__flags__int");
	int32_t variables = (1 + constant(constants, "scopeinfo_idx_first_vars") % UINT8_MAX) * V8_WORD;

	return (struct v8_layout){
		.shared_type = constant(constants, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
		.scope_type = constant(constants, "type_ScopeInfo__SCOPE_INFO_TYPE"),
		.script_type = constant(constants, "type_Script__SCRIPT_TYPE"),
		.debug_info_type = constant(constants, "type_DebugInfo__DEBUG_INFO_TYPE"),
		.function_shared = constant(constants, "class_JSFunction__shared__SharedFunctionInfo"),
		.shared_name_or_scope = (uint8_t)flags - NAME_BEFORE_FLAGS,
		.shared_script = (uint8_t)flags - SCRIPT_BEFORE_FLAGS,
		.shared_number = (uint8_t)flags + NUMBER_AFTER_FLAGS,
		.script_name = constant(constants, "class_Script__name__Object"),
		.script_id = (uint8_t)constant(constants, "class_Script__line_ends__Object") + V8_WORD,
		.scope_variables = variables,
		.scope_range = variables > SCOPE_RANGE ? SCOPE_RANGE : 0,
	};
}

static struct v8_code_layout read_code_layout(struct constants *constants, unsigned version)
{
	struct v8_code_layout code = {
		.code_type = constant(constants, "type_Code__CODE_TYPE"),
		.stream_type = constant_or(constants, "type_InstructionStream__INSTRUCTION_STREAM_TYPE", 0),
		.deoptimization = version < VERSION(12, 0) ? OLD_DEOPTIMIZATION : V8_WORD,
		.size = constant_or(constants, "class_Code__instruction_size__int", OLD_SIZE),
		.start = constant_or(constants, "class_Code__instruction_start__Address", OLD_START),
		.literals_index = constant_or(constants, "DeoptimizationDataLiteralArrayIndex", OLD_LITERALS_INDEX),
		.inlining_index =
			constant_or(constants, "DeoptimizationDataInliningPositionsIndex", OLD_INLINING_INDEX),
		.position_flag_bits = version < VERSION(14, 0) ? 1 : 2,
		.has_translations = version == MAGLEV_VERSION,
		.flags = constant_or(constants, "class_Code__flags__uint32_t", 0),
	};

	if (!code.stream_type)
		code.start = constant(constants, "class_Code__instruction_start__uintptr_t");
	return code;
}

int v8_file_read(struct object *object, struct problem *problem, struct v8_file *ret)
{
	struct constants constants = { .object = object };
	struct object_symbol symbol;
	int32_t major = 0, minor = 0;

	if (object_find_symbol(object, "v8dbg_SmiTag", &symbol))
		return -ENOENT;
	if (!read_integer(object, "_ZN2v88internal7Version6major_E", &major) ||
	    !read_integer(object, "_ZN2v88internal7Version6minor_E", &minor))
		return problem_set(problem, -ENOTSUP, "this V8 does not export its version");
	if (major < FIRST_MAJOR || major > LAST_MAJOR)
		return problem_set(problem, -ENOTSUP, "V8 %d.%d is not one of %d to %d, which Node 18 to 26 have",
				   major, minor, FIRST_MAJOR, LAST_MAJOR);
	if (!object_facts(object)->is_64_bit || constant_or(&constants, "TaggedSize", 0) != V8_WORD)
		return problem_set(problem, -ENOTSUP, "this V8 %d.%d was built with 32-bit pointers", major, minor);

	struct v8_file file = {
		.address = symbol.address,
		.layout = read_layout(&constants),
		.code = read_code_layout(&constants, VERSION(major, (uint8_t)minor)),
		.regexp_marker = 2 * (uint8_t)constant_or(&constants, "frametype_IrregexpFrame", 0),
		.names_built_ins = !object_find_symbol(object, "Builtins_JSEntry", &symbol),
	};
	if (constants.lacking)
		return problem_set(problem, -ENOTSUP, "this V8 %d.%d does not export v8dbg_%s", major, minor,
				   constants.lacking);
	*ret = file;
	return 0;
}
