/* Matching the names of functions and files. */
#pragma once

#include <stdbool.h>

/* `patterns` are separated by '|'. A '*' in a pattern stands for any text. */
bool name_matches(const char *name, const char *patterns);

/* Whether a function's own name, without its class or file, has one of these lower-case words, separated by '|'.
 * "LockAcquire" and "row_lock" have the word "lock"; "block" and "unlock" do not. */
bool name_has_word(const char *name, const char *words);

/* Whether a function's name says that it waits for work. */
bool name_tells_of_loop(const char *name);

/* Whether a function's name says that it waits for a lock or a result, or sleeps in the middle of a request. */
bool name_tells_of_stall(const char *name, bool is_sleep);
