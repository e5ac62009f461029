/* The helper is two processes. The keeper reads no file, and only replaces the parser, which reads them all.
 * The owner could not do that itself: it may lack the right to kill another user's process, and a program that it
 * started would close its descriptors, of which one may be the very file that hangs. */

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "helper/keeper.h"
#include "helper/parser.h"
#include "helper/sandbox.h"

#define CONTROL_FD STDIN_FILENO
#define EXIT_POLL_NS (200 * NS_PER_US)
#define EXIT_POLLS 1000

/* One that waits for a FUSE server cannot even be killed. It is left behind, and collected after a later one. */
static void end_parser(pid_t parser)
{
	struct timespec pause = clock_to_timespec(EXIT_POLL_NS);

	if (parser <= 0)
		return;
	kill(parser, SIGKILL);
	for (int polls = 0; polls < EXIT_POLLS && !waitpid(parser, NULL, WNOHANG); polls++)
		nanosleep(&pause, NULL);
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
}

static pid_t start_parser(int socket, const struct wire_start *start)
{
	pid_t parser = fork();
	if (parser)
		return parser < 0 ? -errno : parser;

	close(CONTROL_FD);
	close(STDOUT_FILENO);
	signal(SIGBUS, SIG_DFL); /* a file that shrinks is nothing for a sanitizer to report */
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	prctl(PR_SET_NAME, "ebprofd-reader", 0, 0, 0);
	parser_serve(socket, start);
	_exit(EXIT_SUCCESS);
}

void helper_run_if_asked(int argc, char **argv)
{
	if (argc != 2 || strcmp(argv[1], WIRE_HELPER_FLAG) != 0)
		return;

	int err = chdir("/") ? -errno : sandbox_drop_privileges();
	if (err) {
		log_error("the helper that reads ELF files cannot give up its privileges: %s", strerror(-err));
		_exit(EXIT_FAILURE);
	}
	clearenv();
	prctl(PR_SET_NAME, "ebprofd-keeper", 0, 0, 0);

	for (pid_t parser = 0;;) {
		CLEANUP(close) int socket = -1;
		struct wire_start start;
		ssize_t size = wire_receive(CONTROL_FD, &start, sizeof(start), &socket);
		end_parser(parser);
		if (size != sizeof(start))
			_exit(EXIT_SUCCESS);
		parser = start_parser(socket, &start);
		wire_send(CONTROL_FD, &parser, sizeof(parser), -1);
	}
}
