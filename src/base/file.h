/* Small files of the kernel's, under /proc and /sys; and files whose names come from others. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Reads as much as fits, and ends it with a NUL. Returns the length or a negative errno. */
ssize_t file_read_start(const char *path, char *buffer, size_t size);

/* The number with which the file begins, or `fallback`. */
long file_read_number(const char *path, long fallback);

#define FILE_NOT_REGULAR (-ENOEXEC)

/* Opens it for reading, or gives a negative errno. `flags` is 0 or O_NOFOLLOW. Opening a FIFO blocks and opening a
 * device can do anything, so the file is looked at first, in a way that leaves no time to swap it. Needs /proc. */
int file_open_regular(int directory_fd, const char *path, int flags, struct stat *ret_status);

/* The same for a file that was found with O_PATH, whose descriptor stays open. */
int file_reopen_regular(int path_fd, struct stat *ret_status);
