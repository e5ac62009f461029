/* Finds Ruby in a program or library, even a stripped one. */
#pragma once

#include "runtime/runtime.h"

/* The runtime's `recognize`. */
int ruby_recognize(struct object *object, struct problem *problem, void *ret_file);
