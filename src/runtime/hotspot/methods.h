/* The names and lines of Java methods. */
#pragma once

#include "runtime/hotspot/blob.h"

#define HOTSPOT_NO_BYTECODE (-1)
#define HOTSPOT_FUNCTION_BYTES 768
#define HOTSPOT_FILE_BYTES 128
/* The JVM inlines 15 deep by default, and further for method handles. */
#define HOTSPOT_MAX_SCOPES 96

/* A method, and a position in its bytecodes. */
struct hotspot_scope {
	uint64_t method;
	int32_t bytecode;
};

struct hotspot_name {
	char function[HOTSPOT_FUNCTION_BYTES]; /* "java.util.HashMap.put" */
	char file[HOTSPOT_FILE_BYTES];
	uint32_t line;
};

/* These two give UTF-8, cut to fit. Units are UTF-16 if they have two bytes, and Latin-1 if they have one. */
bool hotspot_read_symbol(struct target_reader *memory, const struct hotspot_vm *vm, uint64_t symbol, char *ret,
			 size_t size);
void hotspot_text_from_units(struct reader *units, size_t unit_bytes, char *ret, size_t size);

/* As Java writes it, but without the address that makes a lambda's class differ from run to run. */
bool hotspot_read_class_name(struct target_reader *memory, const struct hotspot_vm *vm, uint64_t symbol, char *ret,
			     size_t size);

bool hotspot_read_name(struct target_reader *memory, const struct hotspot_vm *vm, struct hotspot_scope scope,
		       bool with_line, struct hotspot_name *ret);

/* The methods at a site of compiled code, the innermost first. Scope 0 is the compiled method alone. Returns how many,
 * or 0 if they cannot be read. */
size_t hotspot_read_scopes(struct target_reader *memory, const struct hotspot_vm *vm, const struct hotspot_blob *blob,
			   int32_t scope, struct hotspot_scope ret[HOTSPOT_MAX_SCOPES]);
