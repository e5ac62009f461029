#include "base/log.h"

#include <errno.h>
#include <stdarg.h>

#include "base/text.h"

#define MAX_MESSAGE_BYTES 2048
#define ERASE_LINE "\r\033[K"

enum log_level log_level = LOG_LEVEL_INFO;

void log_at(enum log_level level, const char *format, ...)
{
	if (level > log_level)
		return;

	int saved_errno = errno;
	char message[MAX_MESSAGE_BYTES];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	text_make_printable(message);

	/* A terminal may be showing a status line where this one goes. */
	fprintf(stderr, "%s%s: %s%s\n", isatty(STDERR_FILENO) ? ERASE_LINE : "", program_invocation_short_name,
		level == LOG_LEVEL_WARNING ? "warning: " : "", message);
	errno = saved_errno;
}

int problem_set(struct problem *problem, int err, const char *format, ...)
{
	if (!problem)
		return err;

	va_list arguments;
	va_start(arguments, format);
	vsnprintf(problem->text, sizeof(problem->text), format, arguments);
	va_end(arguments);
	return err;
}
