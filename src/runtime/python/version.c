#include "runtime/python/version.h"

#include "base/cleanup.h"

/* tests/e2e/runtimes/test_python_layouts.py checks each row against that release's headers. */
/* clang-format off */

/* Free-threaded builds have a larger object header, which moves every field of an object. */
#define WITH_GIL 0
#define WITHOUT_GIL 16

#define OBJECTS(shift, ascii_text, wide_text) \
	.layout.object_type = 8 + (shift), .layout.string_length = 16 + (shift), .layout.string_state = 32 + (shift), \
	.layout.string_ascii_text = (ascii_text) + (shift), .layout.string_wide_text = (wide_text) + (shift), \
	.bytes_size = 16 + (shift), .bytes_text = 32 + (shift), .layout.thread_next = 8, \
	.type_flags = 168 + (shift), .dict_keys = 32 + (shift), .dict_values = 40 + (shift)

#define MANAGED_DICT(shift, cached_keys) \
	.dict_before_object = (shift) == WITHOUT_GIL ? 8 : 24, .type_basic_size = 32 + (shift), \
	.type_cached_keys = (cached_keys) + (shift), .keys_index_bits = 9, .keys_kind = 10, .keys_entry_count = 24, \
	.keys_index = 32

#define BEFORE_3_11 \
	OBJECTS(WITH_GIL, 48, 72), .layout.style = PYTHON_STYLE_FRAME_PER_CALL, .layout.string_kind_bit = 2, \
	.layout.runtime_interpreters = 32, .layout.interpreter_threads = 8, .layout.thread_id = 176, \
	.layout.thread_frame = 24, .layout.frame_previous = 24, .layout.frame_code = 32, \
	.layout.code_first_line = 40, .layout.code_file = 104, .layout.code_name = 112, .code_lines = 120, \
	.type_dict = 264, .type_mro = 344, .tuple_items = 24, .type_dict_offset = 288

#define SINCE_3_12(shift) \
	MANAGED_DICT(shift, 880), \
	OBJECTS(shift, 40, 56), .free_threaded = (shift) == WITHOUT_GIL, .line_format = PYTHON_LINES_LOCATIONS, \
	.layout.style = PYTHON_STYLE_ENTRY_FRAME, .layout.entry_owner = 3, \
	.layout.frame_previous = 8, .layout.frame_instruction = 56, .layout.code_first_line = 68 + (shift), \
	.layout.code_file = 112 + (shift), .layout.code_name = 128 + (shift), .code_lines = 136 + (shift)

#define SINCE_3_13(shift) \
	SINCE_3_12(shift), .layout.thread_frame = 72, .attributes = PYTHON_ATTRIBUTES_INLINE, .values_items = 8, \
	.published_runtime_interpreters = 40, .published_interpreter_next = 64, .published_interpreter_threads = 72

const struct python_version python_versions[] = {
	{ .minor = 9, BEFORE_3_11, .line_format = PYTHON_LINES_STEPS, .layout.frame_arguments = 360,
	  .layout.frame_instruction = 104, .layout.frame_locals = 360, .function_code = 16, .function_name = 104 },

	{ .minor = 10, BEFORE_3_11, .line_format = PYTHON_LINES_RANGES, .layout.frame_arguments = 352,
	  .layout.thread_call = 48, .layout.call_previous = 8,
	  .layout.frame_instruction = 96, .layout.frame_locals = 352, .function_code = 48, .function_name = 40 },

	{ .minor = 11, OBJECTS(WITH_GIL, 48, 72), .line_format = PYTHON_LINES_LOCATIONS,
	  .layout.style = PYTHON_STYLE_ENTRY_FLAG, .layout.entry_owner = 1, .layout.string_kind_bit = 2,
	  .layout.runtime_interpreters = 40, .layout.interpreter_threads = 16, .layout.thread_id = 152,
	  .layout.thread_call = 56, .layout.call_frame = 8, .layout.call_previous = 16,
	  .layout.frame_code = 32, .layout.frame_previous = 48, .layout.frame_instruction = 56, .layout.frame_entry = 68,
	  .layout.code_first_line = 72, .layout.code_file = 112, .layout.code_name = 128, .code_lines = 136,
	  .layout.code_instructions = 184, .layout.frame_arguments = 72,
	  MANAGED_DICT(WITH_GIL, 872), .attributes = PYTHON_ATTRIBUTES_BEFORE_DICT },

	{ .minor = 12, SINCE_3_12(WITH_GIL), .layout.runtime_interpreters = 40, .layout.interpreter_threads = 72,
	  .layout.thread_call = 56, .layout.call_previous = 8,
	  .layout.frame_arguments = 72, .attributes = PYTHON_ATTRIBUTES_DICT_OR_VALUES,
	  .layout.thread_id = 136, .layout.frame_entry = 70, .layout.code_instructions = 192, .layout.string_kind_bit = 2 },

	{ .minor = 13, SINCE_3_13(WITH_GIL), .layout.frame_arguments = 72,
	  .layout.thread_id = 152, .layout.frame_entry = 70, .layout.code_instructions = 200, .layout.string_kind_bit = 2 },
	{ .minor = 13, SINCE_3_13(WITHOUT_GIL), .layout.frame_arguments = 72,
	  .layout.thread_id = 152, .layout.frame_entry = 70, .layout.code_instructions = 216, .layout.string_kind_bit = 2 },

	{ .minor = 14, SINCE_3_13(WITH_GIL), .layout.frame_arguments = 80,
	  .layout.thread_id = 152, .layout.frame_entry = 74, .layout.code_instructions = 208, .layout.string_kind_bit = 2 },
	{ .minor = 14, SINCE_3_13(WITHOUT_GIL), .layout.frame_arguments = 80,
	  .layout.thread_id = 152, .layout.frame_entry = 78, .layout.code_instructions = 232, .layout.string_kind_bit = 8 },

	{ .minor = 15, SINCE_3_13(WITH_GIL), .layout.frame_arguments = 80,
	  .layout.thread_id = 176, .layout.frame_entry = 74, .layout.code_instructions = 208, .layout.string_kind_bit = 2 },
	{ .minor = 15, SINCE_3_13(WITHOUT_GIL), .layout.frame_arguments = 80,
	  .layout.thread_id = 176, .layout.frame_entry = 78, .layout.code_instructions = 232, .layout.string_kind_bit = 8 },
};
/* clang-format on */

const size_t python_version_count = LENGTH(python_versions);

const struct python_version *python_version_find(unsigned minor, bool free_threaded)
{
	for (size_t i = 0; i < LENGTH(python_versions); i++)
		if (python_versions[i].minor == minor && python_versions[i].free_threaded == free_threaded)
			return &python_versions[i];
	return NULL;
}
