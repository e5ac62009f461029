/* What a record says beside its stack: the evidence of why a thread waited, and the process's command line.
 * BPF only gathers it. The daemon turns it into the labels `reason`, `object`, `socket` and `cmdline`. */
#pragma once

#include <linux/types.h>

#define MAX_OBJECT_BYTES 256
#define MAX_CMDLINE_BYTES 512
#define MAX_SYSTEM_CALLS 512
#define IPV6_BYTES 16

/* System calls, by what they can wait for and by which argument says so. */
enum wait_call {
	WAIT_CALL_OTHER,
	/* In no system call: a page fault, a signal or a kernel thread. */
	WAIT_CALL_NONE,
	/* The first argument of these is a descriptor. */
	WAIT_CALL_DESCRIPTOR,
	WAIT_CALL_FILE_LOCK,
	WAIT_CALL_SENDFILE,
	WAIT_CALL_EPOLL,
	/* A path is the first argument, or follows a directory's descriptor. */
	WAIT_CALL_PATH,
	WAIT_CALL_PATH_AT,
	WAIT_CALL_POLL,
	WAIT_CALL_SELECT,
	WAIT_CALL_WAIT4,
	WAIT_CALL_WAITID,
	WAIT_CALL_FUTEX,
	/* These have no object. */
	WAIT_CALL_SLEEP,
	WAIT_CALL_EVENT,
	WAIT_CALL_STORAGE,
	WAIT_CALL_SPLICE,
	WAIT_CALL_SEMAPHORE,
	WAIT_CALL_SPAWN,
	WAIT_CALL_COUNT,
};

enum wait_object {
	WAIT_OBJECT_NONE,
	/* The text is the names of a path, the last first, each ended by a NUL. */
	WAIT_OBJECT_FILE,
	/* The text is an IPv6 address, an IPv4 address, or a Unix socket's name. */
	WAIT_OBJECT_SOCKET,
	/* The text is a path as the program gave it, or a child's name. */
	WAIT_OBJECT_NAME,
	WAIT_OBJECT_FUTEX,
	/* A page fault in memory that no file backs. */
	WAIT_OBJECT_ANONYMOUS_MEMORY,
};

enum {
	/* The kernel counts the wait as one for I/O, or for memory. */
	DETAIL_IO_WAIT = 1 << 0,
	DETAIL_MEMORY_STALL = 1 << 1,
	/* A CPU limit held the thread's cgroup back while the thread was runnable. */
	DETAIL_THROTTLED = 1 << 2,
	/* The file is in no directory, as a pipe or an eventfd is not. */
	DETAIL_PATHLESS = 1 << 3,
	DETAIL_OBJECT_CUT = 1 << 4,
	DETAIL_CMDLINE_CUT = 1 << 5,
	DETAIL_SOCKET_DIALLED = 1 << 6,
	DETAIL_SOCKET_ACCEPTED = 1 << 7,
	DETAIL_SOCKET_LISTENING = 1 << 8,
};

/* Equal details share an entry in a map, so a field that the labels do not need is left 0. */
struct details_head {
	/* A futex's address; the inode of a pipe or socket with no name; or the address of a path that BPF cannot read.
	 */
	__u64 number;
	/* A file's type, as in st_mode, and its file system's magic number. */
	__u32 file_system;
	__u16 file_type;
	__u16 flags;
	__u16 socket_family;
	__u16 socket_protocol;
	__u16 port;
	__u16 object_bytes;
	__u16 cmdline_bytes;
	__u8 call;
	__u8 object;
	/* An enum lock_type. */
	__u8 futex_type;
	__u8 unused[3];
};

/* A record carries only the part that is filled, up to a multiple of eight bytes. */
struct details {
	struct details_head head;
	/* The object's text, then the command line with NULs between its arguments, then room for padding. */
	char text[MAX_OBJECT_BYTES + MAX_CMDLINE_BYTES + sizeof(__u64)];
};

/* For one part of a wait. A sampled wait stands for several. */
struct wait_figures {
	__u32 waits;
	__u32 longest_us;
};
