#include "base/clock.h"
#include "ebprofd/check.h"
#include "ebprofd/session.h"
#include "helper/keeper.h"

int main(int argc, char **argv)
{
	CLEANUP(options_free) struct options *options = NULL;
	struct problem problem;

	helper_run_if_asked(argc, argv);
	clock_leave_namespace();
	int err = options_parse(argc, argv, &problem, &options);
	if (err) {
		log_error("%s", problem.text);
		return err == -EINVAL ? EXIT_WRONG_CALL : EXIT_FAILURE;
	}
	if (options->verbose)
		log_level = LOG_LEVEL_DEBUG;

	if (options->action == OPTIONS_CHECK)
		return check_host(options) ? EXIT_SUCCESS : EXIT_FAILURE;
	if (options->action == OPTIONS_RECORD)
		return session_run(TAKE(options), argc, argv);

	if (options->action == OPTIONS_HELP)
		options_print_help(stdout);
	else
		options_print_version(stdout);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
