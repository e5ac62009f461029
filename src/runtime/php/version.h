/* The releases of PHP whose frames can be read. */
#pragma once

#include <stddef.h>

#include "runtime/php/layout.h"

#define PHP_MAJOR 8

/* By minor version. */
static const struct php_layout php_layouts[] = {
	{ .globals_frame = 488, .function_file = 144 }, /* 8.0 */
	{ .globals_frame = 488, .function_file = 144 }, /* 8.1 */
	{ .globals_frame = 488, .function_file = 152 }, /* 8.2 */
	{ .globals_frame = 488, .function_file = 144 }, /* 8.3 */
	{ .globals_frame = 488, .function_file = 168 }, /* 8.4 */
	{ .globals_frame = 512, .function_file = 168 }, /* 8.5 */
};
