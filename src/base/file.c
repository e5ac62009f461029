#include "base/file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"

#define NUMBER_BYTES 32

ssize_t file_read_start(const char *path, char *buffer, size_t size)
{
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;

	buffer[0] = '\0';
	if (fd < 0)
		return -errno;
	while (length + 1 < size) {
		ssize_t got = read(fd, buffer + length, size - 1 - length);
		if (got < 0)
			return -errno;
		if (got == 0)
			break;
		length += got;
		buffer[length] = '\0';
	}
	return (ssize_t)length;
}

long file_read_number(const char *path, long fallback)
{
	char text[NUMBER_BYTES], *end;

	if (file_read_start(path, text, sizeof(text)) <= 0)
		return fallback;
	long number = strtol(text, &end, 10);
	return end == text ? fallback : number;
}

int file_open_regular(int directory_fd, const char *path, int flags, struct stat *ret_status)
{
	CLEANUP(close) int path_fd = openat(directory_fd, path, O_PATH | O_CLOEXEC | flags);

	return path_fd < 0 ? -errno : file_reopen_regular(path_fd, ret_status);
}

int file_reopen_regular(int path_fd, struct stat *ret_status)
{
	char link[sizeof("/proc/self/fd/-2147483648")];

	if (fstat(path_fd, ret_status))
		return -errno;
	if (!S_ISREG(ret_status->st_mode))
		return FILE_NOT_REGULAR;

	/* Without O_NONBLOCK, another process's lease on the file would make this wait. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}
