/* The releases of Erlang/OTP whose frames can be read. */
#pragma once

#include <stdbool.h>

#include "runtime/erlang/layout.h"

#define ERLANG_FIRST_RELEASE 25
#define ERLANG_LAST_RELEASE 29

static inline struct erlang_layout erlang_layout_of(unsigned release, bool is_arm64)
{
	/* For x86-64. The machine code of erts_stack_dump(), beam_jit_call_nif() and erts_lookup_function_info() shows
	 * the three offsets. */
	static const struct erlang_layout rows[ERLANG_LAST_RELEASE - ERLANG_FIRST_RELEASE + 1] = {
		{ .process_heap_end = 136, .process_function = 472, .module_functions = 96 },
		{ .process_heap_end = 136, .process_function = 472, .module_functions = 96 },
		{ .process_heap_end = 200, .process_function = 464, .module_functions = 136 },
		{ .process_heap_end = 200, .process_function = 464, .module_functions = 152, .has_binary_atoms = 1 },
		{ .process_heap_end = 200, .process_function = 464, .module_functions = 152, .has_binary_atoms = 1 },
	};
	struct erlang_layout layout = rows[release - ERLANG_FIRST_RELEASE];

	/* There a process has no field for a frame pointer. */
	if (is_arm64) {
		layout.is_arm64 = true;
		layout.process_heap_end -= sizeof(__u64);
		layout.process_function -= sizeof(__u64);
	}
	return layout;
}
