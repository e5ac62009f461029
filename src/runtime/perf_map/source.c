#include "runtime/perf_map/source.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"

#define PATH_BYTES 48
#define STATUS_BYTES 16384
#define FIELDS_BEFORE_START 20

struct jit_source *jit_source_new(uint32_t pid)
{
	struct jit_source *source = calloc(1, sizeof(*source));
	if (!source)
		return NULL;

	source->pid = pid;
	source->file.fd = -1;
	source->jvm.answer_fd = -1;
	return source;
}

void jit_source_free(void *data)
{
	struct jit_source *source = data;
	if (!source)
		return;

	close_cleanup(&source->file.fd);
	close_cleanup(&source->jvm.answer_fd);
	free(source->chunk.bytes);
	free(source);
}

static int open_proc(uint32_t pid, const char *name)
{
	char path[PATH_BYTES];
	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_tmp_of(uint32_t pid, struct stat *ret_status)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	CLEANUP(close) int root_fd = open_proc(pid, "root");
	CLEANUP(close) int fd = root_fd < 0 ? -1 : (int)syscall(SYS_openat2, root_fd, "tmp", &how, sizeof(how));
	return fd < 0 || fstat(fd, ret_status) ? -1 : TAKE_FD(fd);
}

static bool read_proc(uint32_t pid, const char *name, char ret[STATUS_BYTES])
{
	char path[PATH_BYTES];
	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	return file_read_start(path, ret, STATUS_BYTES) > 0;
}

/* A process makes files as the last of its four user IDs, and knows itself by the last of its PIDs. */
static bool read_last_number(const char *status, const char *key, uint32_t *ret)
{
	const char *line = strstr(status, key);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', end - line) : NULL;
	if (tab)
		*ret = strtoul(tab, NULL, 10);
	return tab;
}

static bool read_start_time(uint32_t pid, uint64_t *ret_wall_ns)
{
	char stat[STATUS_BYTES];
	const char *field = read_proc(pid, "stat", stat) ? strrchr(stat, ')') : NULL;
	for (int i = 0; field && i < FIELDS_BEFORE_START; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return false;

	uint64_t since_boot_ns = strtoull(field, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	*ret_wall_ns = clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME) + since_boot_ns;
	return true;
}

/* Done anew while the process lives, since it may yet drop its privileges or change its root. */
static int identify(struct jit_source *source)
{
	char status[STATUS_BYTES];
	struct stat tmp;
	uint32_t uid = 0;
	uint32_t inner_pid = source->pid;
	uint64_t start_ns = 0;

	CLEANUP(close) int tmp_fd = open_tmp_of(source->pid, &tmp);
	if (tmp_fd < 0 && source->roots[0])
		tmp_fd = open_tmp_of(source->roots[0], &tmp);
	if (tmp_fd < 0 || !read_proc(source->pid, "status", status) || !read_last_number(status, "\nUid:", &uid) ||
	    !read_start_time(source->pid, &start_ns))
		return -1;
	read_last_number(status, "\nNStgid:", &inner_pid);

	source->is_identified = true;
	source->tmp_device = tmp.st_dev;
	source->tmp_inode = tmp.st_ino;
	source->file.uid = uid;
	source->file.inner_pid = (pid_t)inner_pid;
	source->file.process_start_wall_ns = start_ns;
	return TAKE_FD(tmp_fd);
}

/* After the process has gone, its /tmp may still be an ancestor's or our own. */
static int find_tmp_again(const struct jit_source *source)
{
	for (size_t i = 0; source->is_identified && i <= JIT_SOURCE_ROOTS; i++) {
		struct stat tmp;
		CLEANUP(close) int fd = open_tmp_of(i < JIT_SOURCE_ROOTS ? source->roots[i] : (uint32_t)getpid(), &tmp);
		if (fd >= 0 && tmp.st_dev == source->tmp_device && tmp.st_ino == source->tmp_inode)
			return TAKE_FD(fd);
	}
	return -1;
}

static void ask_jvm(struct jit_source *source, int proc_fd, int tmp_fd)
{
	struct jvm *jvm = &source->jvm;
	jvm->pid = (pid_t)source->pid;
	jvm->inner_pid = source->file.inner_pid;
	jvm->uid = source->file.uid;
	jvm->proc_fd = proc_fd;
	jvm->tmp_fd = tmp_fd;

	int err = jvm_request_map(jvm, source->patience_ns, &source->jvm_problem);
	source->asks_jvm = err == -EINPROGRESS;
	source->jvm_error = err == -EINPROGRESS || err == -EAGAIN ? 0 : err;
}

int jit_source_open(void *data)
{
	struct jit_source *source = data;
	CLEANUP(close) int tmp_fd = source->has_ended ? -1 : identify(source);
	if (tmp_fd >= 0)
		jit_file_open(&source->file, tmp_fd);
	return 0;
}

/* Returns the process's /tmp, or -1. */
static int visit_process(struct jit_source *source)
{
	/* Opened before anything is learnt of the process, so that a signal reaches that one or none. */
	CLEANUP(close) int proc_fd = source->asks_jvm ? open_proc(source->pid, "") : -1;
	int tmp_fd = source->has_ended ? -1 : identify(source);

	if (proc_fd >= 0 && tmp_fd >= 0)
		ask_jvm(source, proc_fd, tmp_fd);
	else
		source->asks_jvm = false;
	return tmp_fd >= 0 ? tmp_fd : find_tmp_again(source);
}

int jit_source_poll(void *data)
{
	struct jit_source *source = data;
	struct stat status;
	bool was_asking = source->asks_jvm;
	bool is_in_place = source->file.fd >= 0 && !fstat(source->file.fd, &status) && status.st_nlink;
	CLEANUP(close) int tmp_fd = is_in_place && !source->asks_jvm ? -1 : visit_process(source);

	/* Our own requests are paced already, and a process that has ended is read just once more. */
	if ((was_asking && !source->asks_jvm) || source->has_ended)
		source->file.pace = (struct read_pace){ 0 };
	free(source->chunk.bytes);
	source->chunk = source->asks_jvm ? (struct jit_chunk){ 0 } : jit_file_read(&source->file, tmp_fd);
	return 0;
}
