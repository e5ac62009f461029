/* Small files of the kernel's, under /proc and /sys. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Reads as much as fits, and ends it with a NUL. Returns the length or a negative errno. */
ssize_t file_read_start(const char *path, char *buffer, size_t size);

/* The number with which the file begins, or `fallback`. */
long file_read_number(const char *path, long fallback);
