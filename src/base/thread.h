#pragma once

#include <pthread.h>

/* Starts a named thread with every signal blocked, so that signals reach the main thread alone. */
int thread_start(pthread_t *ret_thread, const char *name, void *(*run)(void *), void *argument);

/* How many CPUs this thread may run on, but no more than `most`. */
size_t thread_usable_cpus(size_t most);
