/* Finds the managed function at an address, whether it was compiled at run time or ahead of it. */
#pragma once

#include "runtime/dotnet/abi.h"
#include "runtime/dotnet/version.h"
#include "target/reader.h"

/* ret_range is where the heap or image that holds it begins, or 0. */
struct dotnet_function dotnet_find_function(struct target_reader *memory, const struct dotnet_runtime *runtime,
					    uint64_t address, uint64_t *ret_range);
