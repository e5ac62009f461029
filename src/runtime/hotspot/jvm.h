/* The daemon's state for one JVM. */
#pragma once

#include "runtime/hotspot/walk.h"
#include "runtime/runtime.h"

enum jvm_state {
	JVM_IS_STARTING,
	JVM_IS_READABLE,
	JVM_IS_UNKNOWN,
};

/* The last word of the key under which a fact is cached. */
enum {
	KEY_OF_BLOB,
	KEY_OF_THREAD,
	KEY_OF_LOCK
};

struct stepped_frame {
	const struct unwind_frame *native;
	struct hotspot_frame java;
};

struct hotspot_jvm {
	enum jvm_state state;
	struct hotspot_tables tables;
	uint64_t found_ns;
	struct hotspot_vm vm;
	/* Why the state is JVM_IS_UNKNOWN. */
	struct problem problem;

	/* What step() has made of the sample that is being unwound, for splice(). */
	ARRAY(struct stepped_frame) frames;
	uint64_t sample_ns;
	uint32_t sample_tid;
	uint64_t call_stub_fp;
};
