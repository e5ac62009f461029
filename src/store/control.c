/* Connecting is the request, so the daemon parses nothing. The answer is one line: "cut NANOSECONDS" or "busy". */
#include "store/control.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/rate_limit.h"
#include "base/text.h"
#include "base/units.h"
#include "store/directory.h"

#define SOCKET_NAME ".control"
#define SOCKET_MODE 0660
#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define MAX_WAITING 32
#define CUT_SPACING_NS (500 * NS_PER_MS)
#define CUT_BURST 10
#define CUT_ANSWER "cut "
#define BUSY_ANSWER "busy\n"
#define MAX_ANSWER_BYTES 32

struct control {
	int epoll_fd;
	pthread_mutex_t listener_lock;
	int listener_fd;
	struct stat bound;

	int waiting[MAX_WAITING];
	size_t waiting_count;
	/* Each cut moves this on by CUT_SPACING_NS; it may run ahead of the clock by one burst. */
	struct rate_limit cuts;
};

int control_new(struct control **ret)
{
	CLEANUP(control_free) struct control *control = malloc(sizeof(*control));
	if (!control)
		return -ENOMEM;

	*control = (struct control){
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.listener_lock = PTHREAD_MUTEX_INITIALIZER,
		.listener_fd = -1,
	};
	if (control->epoll_fd < 0)
		return -errno;

	*ret = TAKE(control);
	return 0;
}

void control_free(struct control *control)
{
	if (!control)
		return;

	while (control->waiting_count)
		close(control->waiting[--control->waiting_count]);
	close_cleanup(&control->listener_fd);
	close_cleanup(&control->epoll_fd);
	free(control);
}

int control_fd(const struct control *control)
{
	return control->epoll_fd;
}

/* A socket's address holds 107 bytes, and the directory's path may be longer. */
static struct sockaddr_un address_of(struct descriptor_path path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	memcpy(address.sun_path, path.text, strlen(path.text));
	return address;
}

static int open_socket_file(int directory_fd, struct stat *ret_status)
{
	CLEANUP(close) int fd = openat(directory_fd, SOCKET_NAME, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, ret_status))
		return -errno;
	return S_ISSOCK(ret_status->st_mode) && ret_status->st_nlink == 1 ? TAKE_FD(fd) : -ENOTSOCK;
}

static bool is_bound(const struct control *control, int directory_fd)
{
	struct stat status;
	return control->listener_fd >= 0 && !fstatat(directory_fd, SOCKET_NAME, &status, AT_SYMLINK_NOFOLLOW) &&
	       status.st_dev == control->bound.st_dev && status.st_ino == control->bound.st_ino;
}

/* By descriptor: the directory's owner could put a link under the name at any moment. */
static int share_socket_file(int directory_fd, struct stat *ret_status)
{
	struct stat folder;
	CLEANUP(close) int fd = open_socket_file(directory_fd, ret_status);
	if (fd < 0)
		return fd;
	if (fstat(directory_fd, &folder) || chmod(descriptor_path(fd, NULL).text, SOCKET_MODE))
		return -errno;

	directory_give(&(struct directory){ .owner = folder.st_uid, .group = folder.st_gid }, fd, SOCKET_MODE);
	return 0;
}

/* Edge-triggered, so that a request we cannot accept for lack of descriptors does not spin the daemon. */
static int watch(const struct control *control, int operation, int listener_fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	return epoll_ctl(control->epoll_fd, operation, listener_fd, &event) ? -errno : 0;
}

int control_bind(struct control *control, int directory_fd)
{
	if (is_bound(control, directory_fd))
		return 0;

	struct stat status;
	CLEANUP(close) int stale_fd = open_socket_file(directory_fd, &status);
	if (stale_fd >= 0)
		unlinkat(directory_fd, SOCKET_NAME, 0);

	struct sockaddr_un address = address_of(descriptor_path(directory_fd, SOCKET_NAME));
	CLEANUP(close) int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return -errno;

	int err = share_socket_file(directory_fd, &status);
	if (err)
		return err;
	if (listen(fd, MAX_WAITING))
		return -errno;

	pthread_mutex_lock(&control->listener_lock);
	err = watch(control, EPOLL_CTL_ADD, fd);
	if (!err) {
		fd = TAKE_OR(control->listener_fd, fd);
		control->bound = status;
	}
	pthread_mutex_unlock(&control->listener_lock);
	return err;
}

void control_unbind(struct control *control, int directory_fd)
{
	if (is_bound(control, directory_fd))
		unlinkat(directory_fd, SOCKET_NAME, 0);
}

static void answer_and_close(int fd, const char *answer)
{
	send(fd, answer, strlen(answer), MSG_NOSIGNAL);
	close(fd);
}

static void accept_requests(struct control *control)
{
	struct epoll_event event;
	epoll_wait(control->epoll_fd, &event, 1, 0);

	for (int accepted = 0; accepted < MAX_WAITING; accepted++) {
		int fd = accept4(control->listener_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		if (fd < 0)
			return;
		if (control->waiting_count < MAX_WAITING)
			control->waiting[control->waiting_count++] = fd;
		else
			answer_and_close(fd, BUSY_ANSWER);
	}
	/* More may be queued; they get their turn after the daemon's other work. */
	watch(control, EPOLL_CTL_MOD, control->listener_fd);
}

bool control_take_requests(struct control *control)
{
	size_t waited = control->waiting_count;
	pthread_mutex_lock(&control->listener_lock);
	accept_requests(control);
	pthread_mutex_unlock(&control->listener_lock);
	if (control->waiting_count == waited)
		return false;

	if (rate_limit_take(&control->cuts, clock_monotonic_ns(), CUT_SPACING_NS, CUT_BURST))
		return true;

	while (control->waiting_count > waited)
		answer_and_close(control->waiting[--control->waiting_count], BUSY_ANSWER);
	return false;
}

void control_answer(struct control *control, uint64_t cut_ns)
{
	char answer[MAX_ANSWER_BYTES];
	snprintf(answer, sizeof(answer), CUT_ANSWER "%" PRIu64 "\n", cut_ns);
	while (control->waiting_count)
		answer_and_close(control->waiting[--control->waiting_count], answer);
}

static int connect_to_daemon(const char *directory, int type)
{
	CLEANUP(close) int directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (directory_fd < 0)
		return -errno;

	struct stat status;
	CLEANUP(close) int file_fd = open_socket_file(directory_fd, &status);
	if (file_fd < 0)
		return file_fd;

	struct sockaddr_un address = address_of(descriptor_path(file_fd, NULL));
	CLEANUP(close) int fd = socket(AF_UNIX, type, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return -errno;
	return TAKE_FD(fd);
}

static int read_answer(int fd, uint64_t timeout_ns, uint64_t *ret_cut_ns)
{
	struct timespec timeout = clock_to_timespec(timeout_ns);
	int ready = ppoll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, &timeout, NULL);
	if (ready <= 0)
		return ready ? -errno : -ETIMEDOUT;

	char answer[MAX_ANSWER_BYTES] = "";
	if (recv(fd, answer, sizeof(answer) - 1, 0) <= 0)
		return -ECONNREFUSED;
	if (!strcmp(answer, BUSY_ANSWER))
		return -EAGAIN;

	answer[strcspn(answer, "\n")] = '\0';
	return text_starts_with(answer, CUT_ANSWER) && !units_parse_count(answer + strlen(CUT_ANSWER), ret_cut_ns)
		       ? 0
		       : -EPROTO;
}

int control_request_cut(const char *directory, uint64_t timeout_ns, uint64_t *ret_cut_ns, struct problem *problem)
{
	CLEANUP(close) int fd = connect_to_daemon(directory, SOCKET_TYPE);
	int err = fd < 0 ? fd : read_answer(fd, timeout_ns, ret_cut_ns);
	switch (err) {
	case 0:
		return 0;
	case -ENOENT:
	case -ENOTSOCK:
	case -ECONNREFUSED:
		return problem_set(problem, -ECONNREFUSED,
				   "no ebprofd writes to %s; start one with -o and that directory", directory);
	case -EAGAIN:
		return problem_set(problem, err, "ebprofd is asked too often to end a window; try again in a second");
	case -EACCES:
		return problem_set(problem, err,
				   "may not ask the ebprofd of %s; run as a member of that directory's group",
				   directory);
	default:
		return problem_set(problem, err, "the ebprofd of %s does not answer: %s", directory, strerror(-err));
	}
}

/* To connect is to ask for a cut. A socket of the wrong type never reaches the daemon, and the kernel refuses it with
 * another error if somebody listens than if nobody does. */
bool control_has_daemon(const char *directory)
{
	CLEANUP(close) int fd = connect_to_daemon(directory, SOCK_DGRAM | SOCK_CLOEXEC);
	return fd == -EPROTOTYPE;
}
