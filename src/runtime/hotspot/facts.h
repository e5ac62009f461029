/* What the daemon learns about the code in a JVM's stacks. It is cached by the identity in a note, so it serves for as
 * long as the code is the same, and after the JVM has ended. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* A walk over the JVM's current stack. */
struct noted_walk {
	struct hotspot_walk walk;
	struct runtime_instance *instance;
	const struct unwind_input *input; /* may be NULL */
};

struct noted_walk hotspot_walk_of(struct runtime_instance *instance, const struct cursor *cursor,
				  const struct unwind_input *input);

/* Adds the frame's names if they are cached, and else the mark. Returns 0, 1 if hotspot_learn_names() may help, or
 * -ENOMEM. */
int hotspot_add_frame(struct runtime_stack *stack, struct runtime_instance *instance,
		      const struct stepped_frame *frame);

/* Caches the names of the current stack's frames. */
void hotspot_learn_names(struct runtime_instance *instance);

/* For runtime_ops.name. */
void hotspot_name_frame(struct runtime_instance *instance, const struct runtime_key *key, const void *context,
			struct runtime_namer *namer);
