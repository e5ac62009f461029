#include "runtime/hotspot/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "runtime/hotspot/flags.h"

#define STATUS_BYTES 8192
#define NAME_BYTES 64
#define POLL_NS (2 * NS_PER_MS)

/* The protocol's version, an operation, and its three arguments. */
static const char request[] = "1\0jcmd\0Compiler.perfmap\0\0";

static bool read_text(int directory_fd, const char *path, char *ret, size_t size)
{
	CLEANUP(close) int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, ret, size - 1);
	ret[MAX(length, 0)] = '\0';
	return length > 0;
}

static bool runs_and_catches_quit(const struct jvm *jvm)
{
	char status[STATUS_BYTES];
	if (!read_text(jvm->proc_fd, "status", status, sizeof(status)))
		return false;

	const char *caught = strstr(status, "\nSigCgt:");
	return caught && (strtoull(caught + strlen("\nSigCgt:"), NULL, 16) & 1u << (SIGQUIT - 1)) &&
	       !strstr(status, "\nState:\tT") && !strstr(status, "\nState:\tt");
}

/* HotSpot starts the first to take signals, and the second once it is able to attach. */
static bool has_started_its_threads(const struct jvm *jvm)
{
	CLEANUP(close) int fd = openat(jvm->proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closedir) DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
	if (!tasks)
		return false;
	fd = -1;

	bool dispatches = false;
	bool serves = false;
	for (struct dirent *task; !(dispatches && serves) && (task = readdir(tasks));) {
		char path[sizeof(task->d_name) + sizeof("/comm")];
		char name[NAME_BYTES];
		snprintf(path, sizeof(path), "%s/comm", task->d_name);
		read_text(dirfd(tasks), path, name, sizeof(name));
		dispatches |= strcmp(name, "Signal Dispatch\n") == 0;
		serves |= strcmp(name, "Service Thread\n") == 0;
	}
	return dispatches && serves;
}

static int check_ready(const struct jvm *jvm, struct problem *problem)
{
	struct jvm_flags flags;
	struct direct_reader memory = direct_reader_of(jvm->pid);
	int err = jvm_flags_read(&memory.reader, jvm->tables, &flags);
	if (err == -ENOTSUP)
		return problem_set(problem, err,
				   "JVMs before %d cannot write a map; use a newer one, or a perf map agent",
				   JVM_FIRST_VERSION);
	if (err)
		return has_started_its_threads(jvm) ? problem_set(problem, err, "its flags cannot be read") : -EAGAIN;
	if (flags.attach_is_disabled)
		return problem_set(problem, -EPERM,
				   "it refuses requests; start it without -XX:+DisableAttachMechanism");
	return !flags.reduces_signal_use && has_started_its_threads(jvm) && runs_and_catches_quit(jvm) ? 0 : -EAGAIN;
}

/* -ENOENT unless this very process is listening. */
static int connect_to_jvm(const struct jvm *jvm)
{
	char name[NAME_BYTES];
	snprintf(name, sizeof(name), ".java_pid%d", jvm->inner_pid);
	CLEANUP(close) int path_fd = openat(jvm->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (path_fd < 0 || fstat(path_fd, &status) || !S_ISSOCK(status.st_mode) || status.st_uid != jvm->uid)
		return -ENOENT;

	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
	CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return errno == ECONNREFUSED ? -ENOENT : -errno;

	struct ucred peer;
	socklen_t size = sizeof(peer);
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.pid != jvm->pid)
		return -ENOENT;
	return TAKE_FD(fd);
}

static int wait_for_socket(const struct jvm *jvm, uint64_t deadline_ns)
{
	struct timespec pause = clock_to_timespec(POLL_NS);
	int fd = -ENOENT;

	while (fd == -ENOENT && clock_monotonic_ns() < deadline_ns) {
		nanosleep(&pause, NULL);
		fd = connect_to_jvm(jvm);
	}
	return fd;
}

/* The JVM takes SIGQUIT as a call to attach if it finds this file. */
static void name_trigger(const struct jvm *jvm, char ret[NAME_BYTES])
{
	snprintf(ret, NAME_BYTES, ".attach_pid%d", jvm->inner_pid);
}

static bool is_allowed(const struct jvm *jvm)
{
	return geteuid() == 0 || geteuid() == jvm->uid;
}

static int refuse_user(struct problem *problem)
{
	return problem_set(problem, -EPERM, "it answers only root and its own user; run ebprofd as one of them");
}

static int signal_jvm(struct jvm *jvm, struct problem *problem)
{
	int err = check_ready(jvm, problem);
	if (err)
		return err;

	/* It would print its threads on finding a file that is neither root's nor its own. */
	if (!is_allowed(jvm))
		return refuse_user(problem);

	char trigger[NAME_BYTES];
	name_trigger(jvm, trigger);
	unlinkat(jvm->tmp_fd, trigger, 0);
	if (mknodat(jvm->tmp_fd, trigger, S_IFREG | S_IRUSR, 0))
		return problem_set(problem, -errno, "cannot create /tmp/%s in its root: %m", trigger);

	if (syscall(SYS_pidfd_send_signal, jvm->proc_fd, SIGQUIT, NULL, 0)) {
		err = problem_set(problem, -errno, "cannot signal it: %m");
		unlinkat(jvm->tmp_fd, trigger, 0);
		return err;
	}
	jvm->was_signalled = true;
	return 0;
}

static int send_request(struct jvm *jvm, uint64_t deadline_ns, struct problem *problem)
{
	CLEANUP(close) int fd = connect_to_jvm(jvm);
	if (fd == -ENOENT) {
		int err = jvm->was_signalled ? 0 : signal_jvm(jvm, problem);
		if (err)
			return err;
		fd = wait_for_socket(jvm, deadline_ns);
	}
	if (fd == -ENOENT || fd == -EAGAIN)
		return -EINPROGRESS;
	if (fd == -EACCES && !is_allowed(jvm))
		return refuse_user(problem);
	if (fd < 0)
		return problem_set(problem, fd, "cannot reach its socket: %s", strerror(-fd));

	/* Until the JVM is listening, the file stays: the signal may still be on its way. */
	if (TAKE_OR(jvm->was_signalled, false)) {
		char trigger[NAME_BYTES];
		name_trigger(jvm, trigger);
		unlinkat(jvm->tmp_fd, trigger, 0);
	}

	/* A refusal shows when the answer is read. */
	send(fd, request, sizeof(request), MSG_NOSIGNAL);
	jvm->answer_fd = TAKE_FD(fd);
	return 0;
}

static int read_answer(struct jvm *jvm, uint64_t deadline_ns, struct problem *problem)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct timespec wait = clock_to_timespec(deadline_ns - MIN(now_ns, deadline_ns));
	if (ppoll(&(struct pollfd){ .fd = jvm->answer_fd, .events = POLLIN }, 1, &wait, NULL) <= 0)
		return -EINPROGRESS;

	CLEANUP(close) int fd = TAKE_FD(jvm->answer_fd);
	char answer[NAME_BYTES];
	if (recv(fd, answer, sizeof(answer), 0) <= 0)
		return is_allowed(jvm) ? -EAGAIN : refuse_user(problem);
	if (answer[0] != '0')
		return problem_set(problem, -ENOTSUP, "it refused Compiler.perfmap, which needs version %d or newer",
				   JVM_FIRST_VERSION);
	return 0;
}

int jvm_request_map(struct jvm *jvm, uint64_t patience_ns, struct problem *problem)
{
	uint64_t deadline_ns = clock_monotonic_ns() + patience_ns;
	int err = jvm->answer_fd < 0 ? send_request(jvm, deadline_ns, problem) : 0;
	return err ? err : read_answer(jvm, deadline_ns, problem);
}
