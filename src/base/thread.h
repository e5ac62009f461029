#pragma once

#include <pthread.h>

/* Starts a named thread with every signal blocked, so that signals reach the main thread alone. */
int thread_start(pthread_t *ret_thread, const char *name, void *(*run)(void *), void *argument);
