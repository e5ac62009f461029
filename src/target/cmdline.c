#include "target/cmdline.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"

struct cmdline_job {
	char path[sizeof("/proc/4294967295/task/4294967295/cmdline")];
	size_t size;
	char bytes[];
};

static int run_job(void *data)
{
	struct cmdline_job *job = data;

	return (int)file_read_start(job->path, job->bytes, job->size + 1);
}

ssize_t cmdline_read(struct target_io *io, uint32_t pid, uint32_t tid, char *buffer, size_t size)
{
	struct cmdline_job *job = malloc(sizeof(*job) + size + 1);
	if (!job)
		return -ENOMEM;

	job->size = size;
	snprintf(job->path, sizeof(job->path), "/proc/%" PRIu32 "/task/%" PRIu32 "/cmdline", pid, tid);
	int got = target_io_run(io, &(struct target_job){ .pid = pid, .run = run_job, .abandon = free, .data = job });
	if (got == -ETIMEDOUT)
		return got;
	if (got > 0)
		memcpy(buffer, job->bytes, got);
	free(job);
	return got;
}
