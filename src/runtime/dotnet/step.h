/* Steps out of a method's frame on x86-64. The runtime describes its prologues as Windows does, on Linux too. */
#pragma once

#include "runtime/dotnet/code.h"
#include "unwind/cursor.h"

/* `code` has the instructions from the frame's program counter on, and none if that is a return address. */
enum unwind_step dotnet_step(const struct cursor *cursor, const struct dotnet_function *function, struct code code,
			     struct unwind_caller *ret);
