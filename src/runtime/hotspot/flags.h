/* A running HotSpot JVM's version and flags, from the tables that it keeps for debuggers. However a flag was set, this
 * is its value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "target/reader.h"

#define JVM_STRUCTS_SYMBOL "gHotSpotVMStructs"

/* The first release with Compiler.perfmap. */
#define JVM_FIRST_VERSION 16

struct jvm_flags {
	int32_t version;
	bool attach_is_disabled;
	bool reduces_signal_use;
	bool preserves_frame_pointer;
};

/* structs is the address of JVM_STRUCTS_SYMBOL. -ENOTSUP before JVM_FIRST_VERSION; -ENODATA if the tables are not
 * as expected. */
int jvm_flags_read(struct target_reader *memory, uint64_t structs, struct jvm_flags *ret);
