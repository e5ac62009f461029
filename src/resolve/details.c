#include "resolve/details.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"

#define CUT_MARK "..."
/* These are newer than some C libraries' headers. */
#define PIDFS_MAGIC 0x50494446
#define PROTOCOL_MPTCP 262

static bool has_text(const struct details *details, const char *text)
{
	return details->head.object_bytes == strlen(text) + 1 && memcmp(details->text, text, strlen(text) + 1) == 0;
}

static bool is_anonymous_inode(const struct details_head *head)
{
	return head->file_system == ANON_INODE_FS_MAGIC || head->file_system == PIDFS_MAGIC;
}

/* Whether it holds data, unlike a terminal or a file through which the kernel reports something. */
static bool is_stored(const struct details_head *head)
{
	static const uint32_t kernel_file_systems[] = { PROC_SUPER_MAGIC, SYSFS_MAGIC,        DEBUGFS_MAGIC,
							TRACEFS_MAGIC,    CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC };

	for (size_t i = 0; i < LENGTH(kernel_file_systems); i++)
		if (head->file_system == kernel_file_systems[i])
			return false;
	return head->object == WAIT_OBJECT_FILE && !is_anonymous_inode(head) &&
	       (head->file_type == S_IFREG || head->file_type == S_IFDIR || head->file_type == S_IFBLK);
}

static enum wait_reason reason_of_file(const struct details *details, enum thread_state state)
{
	const struct details_head *head = &details->head;

	if (head->object == WAIT_OBJECT_SOCKET)
		return REASON_NETWORK;
	if (head->file_type == S_IFIFO)
		return REASON_PIPE;
	if (is_stored(head))
		return REASON_DISK;
	if (is_anonymous_inode(head) && has_text(details, "[timerfd]"))
		return REASON_TIMER;
	if (head->file_system == PIDFS_MAGIC || (is_anonymous_inode(head) && has_text(details, "[pidfd]")))
		return REASON_CHILD;
	return state == STATE_SLEEPING ? REASON_EVENT : REASON_OTHER;
}

/* Any call can wait for a disk, when it touches a page that is not in memory. Its own object is then beside the point.
 */
static bool is_page_in(const struct details_head *head)
{
	/* io_uring counts a wait for any request as one for I/O. */
	return (head->flags & DETAIL_IO_WAIT) && head->call != WAIT_CALL_EVENT && !is_stored(head) &&
	       head->call != WAIT_CALL_PATH && head->call != WAIT_CALL_PATH_AT;
}

enum wait_reason details_reason(const struct details *details, enum thread_state state)
{
	static const uint8_t by_call[WAIT_CALL_COUNT] = {
		[WAIT_CALL_EPOLL] = REASON_EVENT,  [WAIT_CALL_POLL] = REASON_EVENT,
		[WAIT_CALL_SELECT] = REASON_EVENT, [WAIT_CALL_EVENT] = REASON_EVENT,
		[WAIT_CALL_PATH] = REASON_DISK,    [WAIT_CALL_PATH_AT] = REASON_DISK,
		[WAIT_CALL_STORAGE] = REASON_DISK, [WAIT_CALL_WAIT4] = REASON_CHILD,
		[WAIT_CALL_WAITID] = REASON_CHILD, [WAIT_CALL_SPAWN] = REASON_CHILD,
		[WAIT_CALL_SLEEP] = REASON_TIMER,  [WAIT_CALL_SPLICE] = REASON_PIPE,
		[WAIT_CALL_FUTEX] = REASON_EVENT,  [WAIT_CALL_SEMAPHORE] = REASON_LOCK,
	};
	const struct details_head *head = &details->head;

	if (state == STATE_STOPPED)
		return REASON_STOPPED;
	if (head->flags & DETAIL_MEMORY_STALL)
		return REASON_MEMORY;
	if (is_page_in(head))
		return head->object == WAIT_OBJECT_ANONYMOUS_MEMORY ? REASON_MEMORY : REASON_DISK;
	if (head->call == WAIT_CALL_FILE_LOCK)
		return REASON_LOCK;
	if (head->object == WAIT_OBJECT_FILE || head->object == WAIT_OBJECT_SOCKET)
		return reason_of_file(details, state);
	return head->call < WAIT_CALL_COUNT && by_call[head->call] ? by_call[head->call] : REASON_OTHER;
}

static bool is_object_relevant(const struct details_head *head)
{
	/* A file can be the cause of a wait for memory only by being read in again. */
	if (head->flags & DETAIL_MEMORY_STALL)
		return (head->flags & DETAIL_IO_WAIT) && is_stored(head);
	return !is_page_in(head);
}

enum socket_role details_socket_role(const struct details *details)
{
	const struct details_head *head = &details->head;

	if (head->object != WAIT_OBJECT_SOCKET || !is_object_relevant(head))
		return SOCKET_NONE;
	if (head->flags & DETAIL_SOCKET_DIALLED)
		return SOCKET_DIALLED;
	if (head->flags & DETAIL_SOCKET_ACCEPTED)
		return SOCKET_ACCEPTED;
	if (head->flags & DETAIL_SOCKET_LISTENING)
		return SOCKET_LISTENING;
	return head->socket_family == AF_UNIX ? SOCKET_PAIRED : SOCKET_NONE;
}

static void write_path(const struct details *details, size_t size, struct detail_text *ret)
{
	char *end = details->head.flags & DETAIL_OBJECT_CUT ? stpcpy(ret->text, CUT_MARK) : ret->text;

	if (!size)
		*end = '/';
	while (size) {
		size_t start = size - 1;
		while (start && details->text[start - 1])
			start--;
		*end++ = '/';
		end = mempcpy(end, details->text + start, size - 1 - start);
		size = start;
	}
}

static void write_file(const struct details *details, size_t size, struct detail_text *ret)
{
	const struct details_head *head = &details->head;
	int length = (int)strnlen(details->text, size);

	if (!(head->flags & DETAIL_PATHLESS))
		write_path(details, size, ret);
	else if (head->file_type == S_IFIFO)
		snprintf(ret->text, sizeof(ret->text), "pipe:[%" PRIu64 "]", (uint64_t)head->number);
	else if (head->file_system == PIDFS_MAGIC)
		snprintf(ret->text, sizeof(ret->text), "pidfd");
	else if (is_anonymous_inode(head) && length > 2 && details->text[0] == '[')
		snprintf(ret->text, sizeof(ret->text), "%.*s", length - 2, details->text + 1);
	else
		snprintf(ret->text, sizeof(ret->text), "%.*s", length, details->text);
}

static const char *protocol_name(uint16_t protocol)
{
	if (protocol == IPPROTO_TCP || protocol == PROTOCOL_MPTCP)
		return "tcp";
	return protocol == IPPROTO_UDP ? "udp" : protocol == IPPROTO_SCTP ? "sctp" : "ip";
}

static void write_internet_socket(const struct details *details, size_t size, struct detail_text *ret)
{
	struct in6_addr address = { 0 };
	char host[INET6_ADDRSTRLEN] = "";

	memcpy(&address, details->text, MIN(size, sizeof(address)));
	/* A peer has one name, whichever family of socket reached it. */
	bool is_mapped = size == sizeof(address) && IN6_IS_ADDR_V4MAPPED(&address);
	bool is_version_6 = size == sizeof(address) && !is_mapped;
	if (size)
		inet_ntop(is_version_6 ? AF_INET6 : AF_INET,
			  address.s6_addr + (is_mapped ? sizeof(address) - sizeof(struct in_addr) : 0), host,
			  sizeof(host));
	snprintf(ret->text, sizeof(ret->text), is_version_6 ? "%s [%s]:%u" : "%s %s:%u",
		 protocol_name(details->head.socket_protocol), host, details->head.port);
}

static void write_socket(const struct details *details, size_t size, struct detail_text *ret)
{
	const struct details_head *head = &details->head;
	const char *family = head->socket_family == AF_UNIX      ? "unix "
			     : head->socket_family == AF_NETLINK ? "netlink "
			     : head->socket_family == AF_PACKET  ? "packet "
								 : "";

	if (head->socket_family == AF_INET || head->socket_family == AF_INET6)
		write_internet_socket(details, size, ret);
	else if (!size)
		snprintf(ret->text, sizeof(ret->text), "%ssocket:[%" PRIu64 "]", family, (uint64_t)head->number);
	else if (details->text[0])
		snprintf(ret->text, sizeof(ret->text), "%s%.*s", family, (int)size, details->text);
	else /* A name that is in no file system begins with a NUL, which tools show as @. */
		snprintf(ret->text, sizeof(ret->text), "%s@%.*s", family, (int)size - 1, details->text + 1);
}

struct detail_text details_object(const struct details *details)
{
	const struct details_head *head = &details->head;
	size_t size = MIN(head->object_bytes, MAX_OBJECT_BYTES);
	struct detail_text object = { "" };

	if (!is_object_relevant(head))
		return object;
	if (head->object == WAIT_OBJECT_FILE)
		write_file(details, size, &object);
	else if (head->object == WAIT_OBJECT_SOCKET)
		write_socket(details, size, &object);
	else if (head->object == WAIT_OBJECT_NAME)
		snprintf(object.text, sizeof(object.text), "%.*s%s", (int)size, details->text,
			 head->flags & DETAIL_OBJECT_CUT ? CUT_MARK : "");
	return object;
}

struct detail_text details_cmdline(const char *bytes, size_t size, bool is_cut)
{
	struct detail_text line = { "" };
	size_t length = MIN(size, MAX_CMDLINE_BYTES), whole_length = length;

	/* A process that gives itself a shorter title pads it with NULs or spaces. */
	while (length && (!bytes[length - 1] || bytes[length - 1] == ' '))
		length--;
	for (size_t i = 0; i < length; i++)
		line.text[i] = (char)(bytes[i] ? bytes[i] : ' ');
	if (is_cut && length && whole_length - length <= 1)
		memcpy(line.text + length, CUT_MARK, sizeof(CUT_MARK));
	return line;
}
