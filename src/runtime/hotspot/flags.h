/* What is needed of a JVM whose frames cannot be read, to use its perf map instead. */
#pragma once

#include "object/object.h"
#include "runtime/hotspot/layout.h"

/* The first release with Compiler.perfmap. */
#define JVM_FIRST_VERSION 16

struct jvm_flags {
	bool attach_is_disabled;
	bool reduces_signal_use;
	bool preserves_frame_pointer;
};

/* False if the file is not HotSpot. */
bool jvm_find_tables(struct object *object, uint64_t bias, struct hotspot_tables *ret);

/* -ENOTSUP before JVM_FIRST_VERSION; -ENODATA if the tables are not as expected. */
int jvm_flags_read(struct target_reader *memory, struct hotspot_tables tables, struct jvm_flags *ret);
