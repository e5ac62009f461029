/* Finds the managed function at an address, whether it was compiled at run time or ahead of it. */
#pragma once

#include "runtime/dotnet/version.h"
#include "target/reader.h"

/* The head of an UNWIND_INFO and its steps. */
#define DOTNET_MAX_UNWIND_BYTES 68

enum dotnet_code {
	DOTNET_CODE_UNKNOWN,
	/* A dynamic method, or one of a collectible assembly. Its address may have been another's at the sample. */
	DOTNET_CODE_FREEABLE,
	/* The runtime's own steps between a call and its callee. */
	DOTNET_CODE_STUB,
	DOTNET_CODE_METHOD,
};

/* The body of a method, or one of its exception handlers. All but a freeable one stay for the life of the process. */
struct dotnet_function {
	enum dotnet_code kind;
	uint64_t start;
	uint64_t end;
	uint64_t method; /* the MethodDesc; 0 if unknown */
	uint8_t unwind[DOTNET_MAX_UNWIND_BYTES];
};

/* For a stub or unknown code, start and end bound some code of the same kind. */
struct dotnet_function dotnet_find_function(struct target_reader *memory, const struct dotnet_runtime *runtime,
					    uint64_t address);
