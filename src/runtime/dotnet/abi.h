/* What the walker adds to a record: a head, and a note for each word of the stack that points into code that can be
 * freed. Such code is dynamic methods and collectible assemblies; by the time the daemon looks, it may be another's. */
#pragma once

#include <linux/types.h>

/* The head of an UNWIND_INFO and its steps. */
#define DOTNET_MAX_UNWIND_BYTES 68
#define DOTNET_NOTED_NAME_BYTES 128
#define DOTNET_MAX_NOTES 64

/* The base of the process's settings is g_dacTable. */
struct dotnet_settings {
	/* As in struct dotnet_version. */
	__u8 has_start_pointers;
	__u8 dynamic_name;
};

enum dotnet_code {
	DOTNET_CODE_UNKNOWN,
	/* The runtime's own steps between a call and its callee. */
	DOTNET_CODE_STUB,
	DOTNET_CODE_METHOD,
};

/* The body of a method, or one of its exception handlers. For a stub or unknown code, start and end bound some code of
 * the same kind. */
struct dotnet_function {
	__u64 start;
	__u64 end;
	__u64 method; /* the MethodDesc; 0 if unknown */
	__u16 kind;   /* an enum dotnet_code */
	__u16 is_freeable;
	__u8 unwind[DOTNET_MAX_UNWIND_BYTES];
};

struct dotnet_note {
	struct dotnet_function function;
	/* Only a dynamic method has one. */
	char name[DOTNET_NOTED_NAME_BYTES];
};

struct dotnet_record {
	/* Else a word with no note may still have pointed into such code. */
	__u64 is_complete;
	struct dotnet_note notes[];
};
