#include "base/proc.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define PATH_BYTES 128
#define STAT_BYTES 1024
#define LINE_BYTES 512
/* As proc(5) numbers them. */
#define STATE_FIELD 3
#define START_FIELD 22

__attribute__((format(printf, 2, 0))) static int open_path(int directory_fd, const char *format, va_list arguments)
{
	char path[PATH_BYTES];

	vsnprintf(path, sizeof(path), format, arguments);
	int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int proc_read_stat(struct proc_stat *ret, int directory_fd, const char *path_format, ...)
{
	char text[STAT_BYTES] = "";
	va_list arguments;

	va_start(arguments, path_format);
	CLEANUP(close) int fd = open_path(directory_fd, path_format, arguments);
	va_end(arguments);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return fd < 0 ? fd : -errno;

	/* The task's name may hold any character, so the fields are counted from the last ')'. */
	const char *name_end = strrchr(text, ')'), *before_state = name_end ? strchr(name_end, ' ') : NULL;
	const char *before_start = before_state;
	for (int field = STATE_FIELD; before_start && field < START_FIELD; field++)
		before_start = strchr(before_start + 1, ' ');
	if (!before_start)
		return -EBADMSG;

	*ret = (struct proc_stat){
		.state = before_state[1],
		.parent_pid = strtoul(before_state + 2, NULL, 10),
		.start_ns = strtoull(before_start, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK)),
	};
	return 0;
}

static void read_line(const char *line, struct proc_status *status)
{
	const char *last = strrchr(line, '\t');

	if (!last)
		return;
	last++;
	if (text_starts_with(line, "State:"))
		status->state = *last;
	else if (text_starts_with(line, "Tgid:"))
		status->pid = status->inner_pid = strtoul(last, NULL, 10);
	else if (text_starts_with(line, "NStgid:"))
		status->inner_pid = strtoul(last, NULL, 10);
	else if (text_starts_with(line, "Uid:"))
		status->file_uid = strtoul(last, NULL, 10);
	else if (text_starts_with(line, "SigCgt:"))
		status->caught_signals = strtoull(last, NULL, 16);
}

int proc_read_status(struct proc_status *ret, int directory_fd, const char *path_format, ...)
{
	struct proc_status status = { 0 };
	char line[LINE_BYTES];
	va_list arguments;

	va_start(arguments, path_format);
	CLEANUP(close) int fd = open_path(directory_fd, path_format, arguments);
	va_end(arguments);
	CLEANUP(fclose) FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	if (!stream)
		return fd < 0 ? fd : -errno;
	TAKE_FD(fd);

	/* The list of groups can be far longer than the buffer. Its pieces are all digits, so they match no key. */
	while (fgets(line, sizeof(line), stream))
		read_line(line, &status);
	if (ferror(stream))
		return -errno;
	if (!status.state)
		return -EBADMSG;
	*ret = status;
	return 0;
}

uint64_t proc_resident_bytes(uint32_t pid)
{
	char path[PATH_BYTES], text[LINE_BYTES];

	snprintf(path, sizeof(path), "/proc/%u/statm", pid);
	if (file_read_start(path, text, sizeof(text)) < 0)
		return 0;
	return strtoull(text + strcspn(text, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}
