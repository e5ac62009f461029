/* Remembers the code that pools run between their idle waits; see struct work_memory. */
#pragma once

#include "analysis/activity/pool.h"

/* Forgets what no recent window has seen. */
void work_memory_begin_window(struct work_memory *memory);

/* The pool's waits must have their verdicts. */
int work_memory_add(struct pool *pool, struct work_memory *memory);

/* Calls a wait stalled that seemed idle, if it is in such code. */
void work_memory_recall(const struct shape *shape, const struct work_memory *memory, struct wait *wait);
