/* The daemon's state for one JVM. */
#pragma once

#include "base/table.h"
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
	KEY_OF_LOCK,
	KEY_OF_PUSHED,
};

struct stepped_frame {
	const struct unwind_frame *native;
	struct hotspot_frame java;
};

/* One stack that is being worked on. */
struct hotspot_stack {
	struct hotspot_record head;
	ARRAY(struct hotspot_note) notes;
	/* The leaf first. */
	ARRAY(struct stepped_frame) frames;
	bool has_read_blobs;
	size_t late_notes;
};

static inline void hotspot_stack_clear(struct hotspot_stack *stack)
{
	stack->head = (struct hotspot_record){ 0 };
	stack->notes.count = stack->frames.count = stack->late_notes = 0;
	stack->has_read_blobs = false;
}

struct hotspot_jvm {
	enum jvm_state state;
	struct hotspot_tables tables;
	uint64_t found_ns;
	struct hotspot_vm vm;

	/* What step() has made of the sample that is being unwound, for splice(). */
	struct hotspot_stack stack;
	uint64_t sample_ns;
	uint32_t sample_tid;
	bool has_notes;

	/* By address. They were made after this time, and so serve every thread that has been asleep since. */
	struct table sleepers_notes;
	uint64_t sleepers_ns;
};

static inline struct hotspot_jvm *jvm_of(const struct runtime_instance *instance)
{
	return instance->state;
}
