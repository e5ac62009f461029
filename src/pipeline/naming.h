/* Names a window's places in bulk, with one job for each file and for each process that has JIT code. */
#pragma once

#include "pipeline/lanes.h"
#include "resolve/stack_table.h"

/* For the native places that are new since the last call. Calling it now and then spreads the work over the window. */
void naming_start_new(struct lanes *lanes, struct stack_table *stacks);

/* For every place that still lacks a name. *open_jobs counts the jobs until each is done or given up. */
void naming_start_all(struct lanes *lanes, struct stack_table *stacks, size_t *open_jobs);
