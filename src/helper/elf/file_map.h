/* Files mapped for reading, of which only a bounded number of pages is resident at a time.
 *
 * The pages of a mapped file count as the process's own memory once they are touched, and libelf and libdw touch what
 * they like. So under a limit a file is mapped without access, and a handler of SIGSEGV opens a window on each place
 * that is read, and closes the oldest. Such memory must not be passed to a system call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed one is absent. */
struct file_map {
	char *bytes;
	size_t size;
};

/* Sets the limit for the whole process, which must have one thread. Call it once, before any file is mapped. */
int file_map_limit(size_t max_resident_bytes);

/* The descriptor may be closed at once. -ENOEXEC if the file is empty or cannot be mapped. */
int file_map_open(int fd, struct file_map *ret);
void file_map_release(struct file_map *map);

static inline void file_map_release_cleanup(struct file_map *map)
{
	file_map_release(map);
}

/* Closes every window. */
void file_map_drop_pages(void);
