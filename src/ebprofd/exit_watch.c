#include "ebprofd/exit_watch.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "pipeline/target_set.h"

#define EXIT_BY_SIGNAL 128
#define COMMAND_GRACE_MS 5000

static bool has_ended(const struct exit_watch *exits, const struct watched *watched)
{
	if (!exits->are_threads)
		return poll(&(struct pollfd){ watched->fd, POLLIN, 0 }, 1, 0) > 0;

	struct proc_stat stat;
	int err = proc_read_stat(&stat, watched->fd, "stat");
	return err ? err == -ENOENT || err == -ESRCH : stat.state == 'Z' || stat.state == 'X';
}

static int watch(struct exit_watch *exits, pid_t id, struct problem *problem)
{
	const char *what = exits->are_threads ? "thread" : "process";
	pid_t process = (pid_t)target_set_process_of(id);
	char path[PATH_MAX];

	if (process && process != id && !exits->are_threads)
		return problem_set(problem, -ESRCH,
				   "%d is a thread of process %d; use -p %d, or -L %d for that thread alone", id,
				   process, process, id);

	snprintf(path, sizeof(path), "/proc/%d/task/%d", process, id);
	struct watched watched = { id, exits->are_threads ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)
							  : (int)syscall(SYS_pidfd_open, id, 0) };
	if (watched.fd < 0 && errno != ENOENT && errno != ESRCH)
		return problem_set(problem, -errno, "cannot watch %s %d: %m; raise `ulimit -n`", what, id);
	if (watched.fd >= 0 && ARRAY_PUSH(exits->watched, watched)) {
		close(watched.fd);
		return problem_set(problem, -ENOMEM, "out of memory");
	}
	if (watched.fd < 0 || has_ended(exits, &watched))
		return problem_set(problem, -ESRCH,
				   "no such %s: %d has ended or never existed; find the right one with `ps -e%s`", what,
				   id, exits->are_threads ? "L" : "");
	return 0;
}

static void run_command(const struct options *options, const sigset_t *signals, int socket)
{
	char go;

	if (read(socket, &go, 1) == 1) {
		sigprocmask(SIG_SETMASK, signals, NULL);
		if (!options->to_stdout || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
			execvp(options->command[0], options->command);
		send(socket, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(EXIT_FAILURE);
}

/* Tried before anything is loaded or written, so that a misspelt name leaves nothing behind. */
static int find_command(const char *name, char candidate[PATH_MAX])
{
	const char *path = getenv("PATH");

	snprintf(candidate, PATH_MAX, "%s", name);
	if (strchr(name, '/'))
		return access(name, X_OK) ? -errno : 0;
	for (size_t length = 0; path; path = path[length] ? path + length + 1 : NULL) {
		length = strcspn(path, ":");
		snprintf(candidate, PATH_MAX, "%.*s%s%s", (int)length, path, length ? "/" : "", name);
		if (!access(candidate, X_OK))
			return 0;
	}
	return getenv("PATH") ? -ENOENT : 0;
}

static int explain_exec(int err, const char *name, struct problem *problem)
{
	return problem_set(problem, err, "cannot run %s: %s; check its name, its mode and PATH", name, strerror(-err));
}

static int fork_command(struct exit_watch *exits, const struct options *options, const sigset_t *signals,
			struct problem *problem)
{
	int sockets[2], err = find_command(options->command[0], exits->program);

	if (err)
		return explain_exec(err, options->command[0], problem);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return problem_set(problem, -errno, "cannot start %s: %m; raise `ulimit -n`", options->command[0]);

	pid_t pid = fork();
	if (pid == 0) {
		close(sockets[0]);
		run_command(options, signals, sockets[1]);
	}
	err = pid < 0 ? problem_set(problem, -errno, "cannot start %s: %m; raise the limit on tasks",
				    options->command[0])
		      : 0;
	close(sockets[1]);
	exits->command_socket = sockets[0];
	exits->command_pid = MAX(pid, 0);
	return err ? err : watch(exits, pid, problem);
}

int exit_watch_init(struct exit_watch *exits, const struct options *options, const sigset_t *signals,
		    struct problem *problem)
{
	int err = 0;

	*exits = (struct exit_watch){ .are_threads = options->target == OPTIONS_TARGET_TID, .command_socket = -1 };
	if (options->target == OPTIONS_TARGET_COMMAND)
		return fork_command(exits, options, signals, problem);
	exits->follows_descendants = options->children && options->target == OPTIONS_TARGET_PID;
	ARRAY_FOREACH(id, options->ids)
		err = err ? err : watch(exits, *id, problem);
	return err;
}

void exit_watch_release(struct exit_watch *exits)
{
	/* A command that was never released sees the socket close, and exits. */
	if (exits->command_socket >= 0) {
		close(TAKE_FD(exits->command_socket));
		if (exits->command_pid)
			waitpid(exits->command_pid, NULL, 0);
	}
	ARRAY_FOREACH(watched, exits->watched)
		close_cleanup(&watched->fd);
	free(exits->watched.items);
	*exits = (struct exit_watch){ .command_socket = -1 };
}

int exit_watch_release_command(struct exit_watch *exits, const char *name, struct problem *problem)
{
	int cause = 0;

	send(exits->command_socket, "", 1, MSG_NOSIGNAL);
	if (recv(exits->command_socket, &cause, sizeof(cause), MSG_WAITALL) == sizeof(cause))
		return explain_exec(-cause, name, problem);
	close(TAKE_FD(exits->command_socket));
	return 0;
}

/* Watching one descendant at a time is enough: when that ends, the kernel is asked for another. Returns whether there
 * may be one. */
static bool watch_a_descendant(struct exit_watch *exits, struct programs *programs)
{
	volatile struct controls *controls = programs_controls(programs);
	CLEANUP(free) struct found_thread *threads = NULL;
	size_t count = 0;

	controls->living_pid = 0;
	if (programs_find_threads(programs, controls->found_since_ns, &threads, &count))
		return true;

	pid_t pid = (pid_t)controls->living_pid;
	exits->follows_descendants = pid;
	if (pid)
		exits->watched.items[0] = (struct watched){ pid, (int)syscall(SYS_pidfd_open, pid, 0) };
	return pid;
}

bool exit_watch_have_ended(struct exit_watch *exits, struct programs *programs)
{
	bool is_any_left = false;

	ARRAY_FOREACH(watched, exits->watched) {
		if (watched->fd >= 0 && has_ended(exits, watched)) {
			close(TAKE_FD(watched->fd));
			programs_remove_target(programs, watched->id);
		}
		is_any_left |= watched->fd >= 0;
	}
	if (!is_any_left && exits->follows_descendants)
		is_any_left = watch_a_descendant(exits, programs);
	return exits->watched.count && !is_any_left;
}

int exit_watch_finish_command(struct exit_watch *exits, int signal_number)
{
	pid_t pid = exits->command_socket < 0 ? TAKE_OR(exits->command_pid, 0) : 0;
	int status = 0;

	if (!pid)
		return 0;
	if (waitpid(pid, &status, WNOHANG) == pid)
		return WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);

	kill(pid, signal_number);
	if (poll(&(struct pollfd){ exits->watched.items[0].fd, POLLIN, 0 }, 1, COMMAND_GRACE_MS) > 0)
		waitpid(pid, NULL, 0);
	else
		log_warning("the command, process %d, is still running; end it yourself", pid);
	return 0;
}
