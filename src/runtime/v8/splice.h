/* Puts JavaScript functions in the place of the native frames that ran them. */
#pragma once

#include "runtime/runtime.h"

/* For runtime_ops.splice. */
int v8_splice(struct runtime_instance *instance, const struct runtime_sample *sample, const struct runtime_stack *stack,
	      struct runtime_stack *ret);
