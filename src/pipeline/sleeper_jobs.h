/* Reads the stacks of the threads that were asleep at a cut, with one job for each process. */
#pragma once

#include "pipeline/record_queue.h"

/* The dump's records lie in the buffer. *open_jobs counts the jobs until each is done or given up. */
void sleeper_jobs_start(struct record_queue *queue, const struct map_dump *dump, struct record_buffer *buffer,
			size_t *open_jobs);
