#include "object/channel.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/clock.h"

/* A parser that computes is not stuck, so it gets this many deadlines' worth of CPU time. */
#define BUSY_DEADLINES 5
#define START_DEADLINE_NS (20 * NS_PER_SECOND)
#define RETRY_NS NS_PER_SECOND
#define MAX_ERRNO 4095

void channel_init(struct channel *channel, const struct wire_start *start, uint64_t deadline_ns)
{
	channel->start = *start;
	channel->deadline_ns = deadline_ns;
	channel->keeper_fd = channel->parser_fd = -1;
}

static int open_pair(uint64_t timeout_ns, int *ret_ours, int *ret_theirs)
{
	struct timeval timeout = { (time_t)(timeout_ns / NS_PER_SECOND),
				   (suseconds_t)(timeout_ns % NS_PER_SECOND / NS_PER_US) };
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds))
		return -errno;
	*ret_ours = fds[0];
	*ret_theirs = fds[1];
	if (setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) ||
	    setsockopt(fds[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)))
		return -errno;
	return 0;
}

static int spawn_keeper(int socket, pid_t *ret)
{
	char *arguments[] = { "ebprofd-keeper", WIRE_HELPER_FLAG, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	/* In a group of its own, it outlives Ctrl-C and can name the last window. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

	posix_spawn_file_actions_init(&actions);
	int err = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
	if (!err)
		err = posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
	if (!err)
		err = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	if (!err)
		err = posix_spawn(ret, "/proc/self/exe", &actions, &attributes, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -err;
}

static int start_keeper(struct channel *channel)
{
	CLEANUP(close) int ours = -1;
	CLEANUP(close) int theirs = -1;

	int err = open_pair(START_DEADLINE_NS, &ours, &theirs);
	if (!err)
		err = spawn_keeper(theirs, &channel->keeper);
	if (!err)
		channel->keeper_fd = TAKE_FD(ours);
	return err;
}

static void stop_keeper(struct channel *channel)
{
	pid_t ignored;
	ssize_t size;

	if (channel->keeper_fd < 0)
		return;
	shutdown(channel->keeper_fd, SHUT_WR);
	do
		size = wire_receive(channel->keeper_fd, &ignored, sizeof(ignored), NULL);
	while (size > 0);
	close(TAKE_FD(channel->keeper_fd));
	waitpid(channel->keeper, NULL, size == -EAGAIN ? WNOHANG : 0);
}

static int start_parser(struct channel *channel)
{
	CLEANUP(close) int ours = -1;
	CLEANUP(close) int theirs = -1;
	pid_t parser = 0;

	int err = channel->keeper_fd < 0 ? start_keeper(channel) : 0;
	if (!err)
		err = open_pair(channel->deadline_ns, &ours, &theirs);
	if (err)
		return err;

	if (wire_send(channel->keeper_fd, &channel->start, sizeof(channel->start), theirs) ||
	    wire_receive(channel->keeper_fd, &parser, sizeof(parser), NULL) != sizeof(parser)) {
		stop_keeper(channel);
		return -ECHILD;
	}
	err = parser < 0 ? parser : -clock_getcpuclockid(parser, &channel->parser_clock);
	if (err)
		return err;

	channel->parser_fd = TAKE_FD(ours);
	channel->generation++;
	return 0;
}

int channel_start(struct channel *channel)
{
	if (channel->parser_fd >= 0)
		return 0;
	if (clock_monotonic_ns() < channel->retry_ns)
		return -ECHILD;

	bool had_keeper = channel->keeper_fd >= 0;
	int err = start_parser(channel);
	if (err == -ECHILD && had_keeper)
		err = start_parser(channel);
	if (err)
		channel->retry_ns = clock_monotonic_ns() + RETRY_NS;
	return err;
}

uint64_t channel_cpu_ns(struct channel *channel)
{
	if (channel->parser_fd >= 0) {
		uint64_t now_ns = clock_read_ns(channel->parser_clock);
		channel->parser_cpu_ns = MAX(channel->parser_cpu_ns, now_ns);
	}
	return channel->earlier_cpu_ns + channel->parser_cpu_ns;
}

void channel_stop(struct channel *channel)
{
	if (channel->parser_fd < 0)
		return;
	channel->earlier_cpu_ns = channel_cpu_ns(channel);
	channel->parser_cpu_ns = 0;
	close(TAKE_FD(channel->parser_fd));
}

void channel_release(struct channel *channel)
{
	channel_stop(channel);
	stop_keeper(channel);
}

static ssize_t await_reply(struct channel *channel)
{
	uint64_t first_cpu_ns = channel_cpu_ns(channel), last_cpu_ns = first_cpu_ns;

	for (;;) {
		ssize_t size =
			wire_receive(channel->parser_fd, channel->reply.bytes, sizeof(channel->reply.bytes), NULL);
		if (size != -EAGAIN)
			return size;

		uint64_t cpu_ns = channel_cpu_ns(channel);
		if (cpu_ns == last_cpu_ns || cpu_ns - first_cpu_ns > BUSY_DEADLINES * channel->deadline_ns)
			return -ETIMEDOUT;
		last_cpu_ns = cpu_ns;
	}
}

int channel_call(struct channel *channel, struct call *call)
{
	struct wire_reply head;

	wire_rewind(&channel->request, 0);
	wire_put(&channel->request, &call->request, sizeof(call->request));
	wire_put(&channel->request, call->bytes, call->size);
	if (channel->request.full)
		return -E2BIG;

	channel->request_count++;
	ssize_t size =
		wire_send(channel->parser_fd, channel->request.bytes, channel->request.size, call->fd ? *call->fd : -1);
	if (size == -ENOMEM || size == -ENOBUFS)
		return -ENOMEM;
	if (!size)
		size = await_reply(channel);

	call->reply = reader_of(channel->reply.bytes, MAX(size, 0));
	if (!wire_take(&call->reply, &head, sizeof(head)) || head.status < -MAX_ERRNO || head.status > INT_MAX) {
		channel_stop(channel);
		return size == -ETIMEDOUT ? -ETIMEDOUT : -EPIPE;
	}
	call->status = (int)head.status;
	return 0;
}
