#include "target/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

struct read_job {
	uint8_t *buffer;
	size_t count;
	struct memory_span spans[];
};

size_t memory_read_blocking(const struct memory_span *span, void *buffer)
{
	size_t page_bytes = sysconf(_SC_PAGESIZE), total = 0;

	for (size_t done = 0; done < span->size;) {
		struct iovec local = { (uint8_t *)buffer + done, span->size - done };
		struct iovec remote = { (void *)(span->address + done), span->size - done };
		ssize_t got = process_vm_readv((pid_t)span->tid, &local, 1, &remote, 1, 0);
		if (got > 0) {
			done += got;
			total += got;
			continue;
		}

		size_t hole = errno == EFAULT ? page_bytes - (span->address + done) % page_bytes : local.iov_len;
		hole = MIN(hole, local.iov_len);
		memset(local.iov_base, 0, hole);
		done += hole;
	}
	return total;
}

static int run_job(void *data)
{
	struct read_job *job = data;
	uint8_t *at = job->buffer;

	for (size_t i = 0; i < job->count; at += job->spans[i++].size)
		memory_read_blocking(&job->spans[i], at);
	return 0;
}

static void free_job(void *data)
{
	free(((struct read_job *)data)->buffer);
	free(data);
}

int memory_read(struct target_io *io, uint32_t pid, const struct memory_span *spans, size_t count, uint8_t **ret)
{
	size_t size = 1;
	for (size_t i = 0; i < count; i++)
		size += spans[i].size;

	struct read_job *job = malloc(sizeof(*job) + count * sizeof(*spans));
	if (!job)
		return -ENOMEM;
	job->count = count;
	memcpy(job->spans, spans, count * sizeof(*spans));
	job->buffer = malloc(size);
	if (!job->buffer) {
		free(job);
		return -ENOMEM;
	}

	int err =
		target_io_run(io, &(struct target_job){ .pid = pid, .run = run_job, .abandon = free_job, .data = job });
	if (err)
		return err;
	*ret = TAKE(job->buffer);
	free_job(job);
	return 0;
}
