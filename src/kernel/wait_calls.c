#include "kernel/wait_calls.h"

#include <stddef.h>
#include <sys/syscall.h>

/* Newer than some C libraries' headers. From 424 on, a call has one number on every architecture. */
#define NUMBER_FUTEX_WAITV 449
#define NUMBER_FUTEX_WAIT 455

#define CALL(name, type) [SYS_##name] = WAIT_CALL_##type

/* close() is left out: by the time it waits, its descriptor may be another file's. */
static const __u8 known_calls[MAX_SYSTEM_CALLS] = {
	/* clang-format off */
	CALL(read, DESCRIPTOR), CALL(readv, DESCRIPTOR), CALL(pread64, DESCRIPTOR), CALL(preadv, DESCRIPTOR),
	CALL(preadv2, DESCRIPTOR), CALL(write, DESCRIPTOR), CALL(writev, DESCRIPTOR), CALL(pwrite64, DESCRIPTOR),
	CALL(pwritev, DESCRIPTOR), CALL(pwritev2, DESCRIPTOR), CALL(fsync, DESCRIPTOR), CALL(fdatasync, DESCRIPTOR),
	CALL(sync_file_range, DESCRIPTOR), CALL(syncfs, DESCRIPTOR), CALL(fallocate, DESCRIPTOR),
	CALL(ftruncate, DESCRIPTOR), CALL(fadvise64, DESCRIPTOR), CALL(readahead, DESCRIPTOR), CALL(lseek, DESCRIPTOR),
	CALL(getdents64, DESCRIPTOR), CALL(fstat, DESCRIPTOR), CALL(fstatfs, DESCRIPTOR), CALL(fchmod, DESCRIPTOR),
	CALL(fchown, DESCRIPTOR), CALL(ioctl, DESCRIPTOR), CALL(vmsplice, DESCRIPTOR),
	CALL(connect, DESCRIPTOR), CALL(accept, DESCRIPTOR), CALL(accept4, DESCRIPTOR), CALL(recvfrom, DESCRIPTOR),
	CALL(recvmsg, DESCRIPTOR), CALL(recvmmsg, DESCRIPTOR), CALL(sendto, DESCRIPTOR), CALL(sendmsg, DESCRIPTOR),
	CALL(sendmmsg, DESCRIPTOR), CALL(sendfile, SENDFILE),
	CALL(flock, FILE_LOCK), CALL(fcntl, FILE_LOCK),

	CALL(openat, PATH_AT), CALL(openat2, PATH_AT), CALL(newfstatat, PATH_AT), CALL(statx, PATH_AT),
	CALL(faccessat, PATH_AT), CALL(faccessat2, PATH_AT), CALL(readlinkat, PATH_AT), CALL(mkdirat, PATH_AT),
	CALL(unlinkat, PATH_AT), CALL(renameat, PATH_AT), CALL(renameat2, PATH_AT), CALL(linkat, PATH_AT),
	CALL(fchmodat, PATH_AT), CALL(fchownat, PATH_AT), CALL(utimensat, PATH_AT),
	CALL(truncate, PATH), CALL(statfs, PATH), CALL(chdir, PATH), CALL(getxattr, PATH), CALL(lgetxattr, PATH),
	CALL(sync, STORAGE), CALL(msync, STORAGE), CALL(copy_file_range, STORAGE), CALL(io_getevents, STORAGE),
	CALL(io_pgetevents, STORAGE), CALL(io_submit, STORAGE),
	CALL(splice, SPLICE), CALL(tee, SPLICE),

	CALL(ppoll, POLL), CALL(pselect6, SELECT), CALL(epoll_pwait, EPOLL), CALL(epoll_pwait2, EPOLL),
	CALL(nanosleep, SLEEP), CALL(clock_nanosleep, SLEEP),
	CALL(wait4, WAIT4), CALL(waitid, WAITID), CALL(clone, SPAWN), CALL(clone3, SPAWN),
	CALL(futex, FUTEX), CALL(semop, SEMAPHORE), CALL(semtimedop, SEMAPHORE),
	CALL(rt_sigsuspend, EVENT), CALL(rt_sigtimedwait, EVENT), CALL(io_uring_enter, EVENT), CALL(msgrcv, EVENT),
	CALL(msgsnd, EVENT), CALL(mq_timedreceive, EVENT), CALL(mq_timedsend, EVENT),
	[NUMBER_FUTEX_WAITV] = WAIT_CALL_EVENT, [NUMBER_FUTEX_WAIT] = WAIT_CALL_EVENT,

	/* Older forms, which arm64 never had. */
#ifdef SYS_open
	CALL(open, PATH), CALL(creat, PATH), CALL(stat, PATH), CALL(lstat, PATH), CALL(access, PATH),
	CALL(readlink, PATH), CALL(mkdir, PATH), CALL(rmdir, PATH), CALL(unlink, PATH), CALL(rename, PATH),
	CALL(link, PATH), CALL(chmod, PATH), CALL(chown, PATH), CALL(getdents, DESCRIPTOR),
	CALL(poll, POLL), CALL(select, SELECT), CALL(epoll_wait, EPOLL), CALL(pause, EVENT), CALL(vfork, SPAWN),
#endif
	/* clang-format on */
};

void wait_calls_fill(volatile __u8 calls[MAX_SYSTEM_CALLS])
{
	for (size_t number = 0; number < MAX_SYSTEM_CALLS; number++)
		calls[number] = known_calls[number];
}
