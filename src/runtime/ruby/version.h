/* The releases of Ruby whose frames can be read. */
#pragma once

#include "runtime/ruby/layout.h"

struct ruby_version {
	unsigned major;
	unsigned minor;
	struct ruby_layout layout;
	/* Of the table of lines. Its count and its index follow. */
	__u16 body_lines;
	/* What the table of symbols begins with in the file. */
	__u16 first_serial;
};

/* clang-format off */
static const struct ruby_version ruby_versions[] = {
	{ 3, 1, { .thread_context = 40, .frame_bytes = 64, .string_embedded_text = 16, .last_operator = 169,
		  .class_parts = RUBY_PARTS_IN_TABLE, .class_name = 3841, .singleton_object = 3089,
		  .class_is_singleton = 0x1000 },
	  .body_lines = 120, .first_serial = 238 },
	{ 3, 2, { .thread_context = 48, .frame_bytes = 64, .string_embedded_text = 24, .last_operator = 169,
		  .class_parts = RUBY_PARTS_BY_SHAPE, .class_name = 4001, .singleton_object = 3105,
		  .class_is_singleton = 0x1000 },
	  .body_lines = 112, .first_serial = 241 },
	{ 3, 3, { .thread_context = 48, .frame_bytes = 56, .string_embedded_text = 24, .last_operator = 169,
		  .class_name = 152, .singleton_object = 128, .class_is_singleton = 0x1000 },
	  .body_lines = 112, .first_serial = 241 },
	{ 3, 4, { .thread_context = 48, .frame_bytes = 56, .string_embedded_text = 24, .last_operator = 170,
		  .class_name = 152, .singleton_object = 128, .class_is_singleton = 0x2000 },
	  .body_lines = 112, .first_serial = 246 },
	{ 4, 0, { .thread_context = 48, .frame_bytes = 56, .string_embedded_text = 24, .last_operator = 171,
		  .class_name = 152, .singleton_object = 136, .class_is_singleton = 0x2000 },
	  .body_lines = 112, .first_serial = 251 },
};
/* clang-format on */
