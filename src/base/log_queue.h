/* Keeps a stderr that nobody reads, such as a full pipe or a stopped terminal, from holding the program up.
 *
 * After log_queue_start(), all that is written to the stream `stderr`, by the log or by anything else, is queued, and a
 * thread passes it on. While the queue is full, lines are dropped, and a later line says how many. Text that does not
 * end a line is queued by fflush(). The descriptor is not made non-blocking instead, as other processes share it. */
#pragma once

#include <stddef.h>

/* Once in a process. At its exit, what is queued gets up to a second to be written. */
int log_queue_start(size_t max_bytes);

/* Waits until all is written, but no longer than a second from when the write in progress began. */
void log_queue_flush(void);
