#include "object/keeper.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "wire/keeper.h"

#define SOCKET_TIMEOUT_S 20

struct keeper {
	pthread_mutex_t lock;
	_Atomic pid_t pid;
	int fd;
};

static int open_pair(int *ret_ours, int *ret_theirs)
{
	struct timeval timeout = { .tv_sec = SOCKET_TIMEOUT_S };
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

static int start_keeper(struct keeper *keeper)
{
	CLEANUP(close) int ours = -1;
	CLEANUP(close) int theirs = -1;
	pid_t pid = 0;

	int err = open_pair(&ours, &theirs) ?: spawn_keeper(theirs, &pid);
	if (err)
		return err;
	keeper->pid = pid;
	keeper->fd = TAKE_FD(ours);
	return 0;
}

static void stop_keeper(struct keeper *keeper)
{
	pid_t ignored;
	ssize_t size;

	if (keeper->fd < 0)
		return;
	shutdown(keeper->fd, SHUT_WR);
	do
		size = wire_receive(keeper->fd, &ignored, sizeof(ignored), NULL);
	while (size > 0);
	close(TAKE_FD(keeper->fd));
	waitpid(keeper->pid, NULL, size == -EAGAIN ? WNOHANG : 0);
	keeper->pid = 0;
}

int keeper_new(struct keeper **ret)
{
	struct keeper *keeper = malloc(sizeof(*keeper));
	if (!keeper)
		return -ENOMEM;

	*keeper = (struct keeper){ .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1 };
	*ret = keeper;
	return 0;
}

void keeper_free(struct keeper *keeper)
{
	if (keeper)
		stop_keeper(keeper);
	free(keeper);
}

/* -ECHILD if the keeper has gone. */
static pid_t ask(struct keeper *keeper, const struct wire_keeper_request *request, int socket)
{
	pid_t reply = 0;

	if (!wire_send(keeper->fd, request, sizeof(*request), socket) &&
	    wire_receive(keeper->fd, &reply, sizeof(reply), NULL) == sizeof(reply))
		return reply;
	stop_keeper(keeper);
	return -ECHILD;
}

int keeper_start_parser(struct keeper *keeper, const struct wire_start *start, pid_t *ret_pid, int *ret_socket)
{
	struct wire_keeper_request request = { .start = *start };
	CLEANUP(close) int ours = -1;
	CLEANUP(close) int theirs = -1;

	int err = open_pair(&ours, &theirs);
	if (err)
		return err;

	pthread_mutex_lock(&keeper->lock);
	pid_t parser = keeper->fd < 0 ? -ECHILD : ask(keeper, &request, theirs);
	if (parser == -ECHILD)
		parser = start_keeper(keeper) ?: ask(keeper, &request, theirs);
	pthread_mutex_unlock(&keeper->lock);
	if (parser < 0)
		return parser;

	*ret_pid = parser;
	*ret_socket = TAKE_FD(ours);
	return 0;
}

void keeper_end_parser(struct keeper *keeper, pid_t parser)
{
	pthread_mutex_lock(&keeper->lock);
	if (keeper->fd >= 0)
		ask(keeper, &(struct wire_keeper_request){ .parser_to_end = parser }, -1);
	pthread_mutex_unlock(&keeper->lock);
}

pid_t keeper_pid(struct keeper *keeper)
{
	return keeper->pid;
}
