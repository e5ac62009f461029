#include "store/lease.h"

#include <fcntl.h>

#include "base/clock.h"

/* Past any time in milliseconds, so the two sorts of lease never overlap. */
#define PUSH_OFFSET (INT64_C(1) << 50)

/* A length of 0 has no end. */
static void set_lock(int fd, short type, off_t start, off_t length)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = type, .l_start = start, .l_len = length });
}

static bool is_locked(int fd, off_t start, off_t length)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = start, .l_len = length };
	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static off_t offset_of(uint64_t time_ns)
{
	return (off_t)(time_ns / NS_PER_MS);
}

void lease_for_reading(int directory_fd)
{
	set_lock(directory_fd, F_RDLCK, offset_of(clock_wall_ns()), 1);
}

bool lease_has_readers(int directory_fd, uint64_t before_ns)
{
	return is_locked(directory_fd, 0, offset_of(before_ns) + 1);
}

void lease_for_pushing(int directory_fd, uint64_t first_stem)
{
	set_lock(directory_fd, F_RDLCK, PUSH_OFFSET + offset_of(first_stem), 0);
	set_lock(directory_fd, F_UNLCK, PUSH_OFFSET - 1, offset_of(first_stem) + 1);
}

bool lease_awaits_push(int directory_fd, uint64_t stem)
{
	return is_locked(directory_fd, PUSH_OFFSET + offset_of(stem), 1);
}
