/* Where PHP keeps its frames. Offsets are in bytes, and named OBJECT_FIELD. The tests compare them with PHP's headers.
 */
#pragma once

#include <linux/types.h>

/* These are the same in every release of PHP 8. A "frame" is a zend_execute_data. */
enum php_constant {
	PHP_FRAME_INSTRUCTION = 0,
	PHP_FRAME_FUNCTION = 24,
	PHP_FRAME_OBJECT = 32,
	PHP_FRAME_CALL_INFO = 40,
	PHP_FRAME_PREVIOUS = 48,
	PHP_FUNCTION_NAME = 8,
	PHP_FUNCTION_CLASS = 16,
	PHP_CLASS_NAME = 8,
	PHP_INSTRUCTION_LINE = 24,
	PHP_STRING_TYPE = 4,
	PHP_STRING_LENGTH = 16,
	PHP_STRING_TEXT = 24,
	PHP_GENERATOR_FRAME = 56,
	PHP_GENERATOR_DELEGATE = 152,

	PHP_TYPE_MASK = 0xf,
	PHP_TYPE_STRING = 6,
	PHP_TYPE_OBJECT = 8,
	PHP_FUNCTION_IS_INTERNAL = 1,
	PHP_FUNCTION_IS_USER = 2,
	PHP_FUNCTION_IS_EVAL = 4,
	PHP_CALL_IS_TOP = 1 << 17,
};

struct php_layout {
	__u16 globals_frame;
	__u16 function_file;
};

struct php_process {
	struct php_layout layout;
	/* Then the base is `executor_globals_offset`; otherwise `executor_globals`. */
	__u32 is_thread_safe;
};
