/* Threads that are asleep. BPF has not seen their stacks, but all that those point to is still there. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* Gives the current stack the notes that BPF would have made. The thread has not run since `since_ns`. */
bool hotspot_note_sleeper(struct runtime_instance *instance, const struct unwind_stack *copy, uint64_t since_ns);
