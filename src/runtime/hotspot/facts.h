/* What the daemon learns about the code in a JVM's stacks. It is cached by the identity in a note, so it serves for as
 * long as the code is the same, and after the JVM has ended. */
#pragma once

#include "runtime/hotspot/jvm.h"

struct noted_walk {
	struct hotspot_walk walk;
	struct runtime_instance *instance;
	const struct unwind_input *input; /* may be NULL */
	/* Without them the thread must be asleep, so that notes can be made now. */
	const struct hotspot_note *notes;
	size_t note_count;
};

/* `record` is BPF's, or empty for a thread that is asleep. */
struct noted_walk hotspot_walk_of(struct runtime_instance *instance, struct reader record, const struct cursor *cursor);

/* Adds the frame's names, or the mark. Returns 0 or -ENOMEM. */
int hotspot_add_frame(struct runtime_stack *stack, struct runtime_instance *instance,
		      const struct stepped_frame *frame);

/* For runtime_ops.name. */
void hotspot_name_frame(struct runtime_instance *instance, const struct runtime_key *key, const void *context,
			struct runtime_namer *namer);
