/* From the runtime's description of a method to its name. */
#pragma once

#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/version.h"

bool dotnet_method_name(struct target_reader *memory, const struct dotnet_version *version, uint64_t method,
			char ret[DOTNET_NAME_BYTES]);
