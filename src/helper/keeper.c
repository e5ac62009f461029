/* The helper is a keeper and its parsers. The keeper reads no file, and only starts and ends the parsers, which do.
 * The owner could not do that itself: it may lack the right to kill another user's process, and a program that it
 * started would close its descriptors, of which one may be the very file that hangs. */

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "helper/keeper.h"
#include "helper/parser.h"
#include "helper/sandbox.h"
#include "wire/keeper.h"

#define CONTROL_FD STDIN_FILENO
#define EXIT_POLL_NS (200 * NS_PER_US)
#define EXIT_POLLS 400

/* The parsers that have not been collected, whose PIDs can therefore be no other process's. */
typedef ARRAY(pid_t) pid_list;

static bool has_parser(pid_list *parsers, pid_t wanted)
{
	for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) > 0;)
		ARRAY_FOREACH(parser, *parsers)
			if (*parser == ended)
				*parser = parsers->items[--parsers->count];
	ARRAY_FOREACH(parser, *parsers)
		if (*parser == wanted)
			return true;
	return false;
}

/* One that waits for a FUSE server cannot even be killed. It is left behind, and collected after a later one. */
static void end_parser(pid_list *parsers, pid_t parser)
{
	struct timespec pause = clock_to_timespec(EXIT_POLL_NS);

	if (has_parser(parsers, parser))
		kill(parser, SIGKILL);
	for (int polls = 0; polls < EXIT_POLLS && has_parser(parsers, parser); polls++)
		nanosleep(&pause, NULL);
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

	for (pid_list parsers = { 0 };;) {
		CLEANUP(close) int socket = -1;
		struct wire_keeper_request request;
		pid_t reply = 0;

		if (wire_receive(CONTROL_FD, &request, sizeof(request), &socket) != sizeof(request))
			_exit(EXIT_SUCCESS);
		if (socket < 0)
			end_parser(&parsers, request.parser_to_end);
		else if (ARRAY_RESERVE(parsers, 1))
			reply = -ENOMEM;
		else if ((reply = start_parser(socket, &request.start)) > 0)
			parsers.items[parsers.count++] = reply;
		wire_send(CONTROL_FD, &reply, sizeof(reply), -1);
	}
}
