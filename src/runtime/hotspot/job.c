#include "runtime/hotspot/job.h"

#include <string.h>

#define PAGE_BYTES 4096
#define KEPT_PAGES 61

struct page_reader {
	struct target_reader reader;
	struct direct_reader direct;
	/* From 1. */
	uint64_t numbers[KEPT_PAGES];
	uint8_t pages[KEPT_PAGES][PAGE_BYTES];
};

static bool read_by_pages(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	struct page_reader *kept = (struct page_reader *)reader;

	if (address % PAGE_BYTES + size > PAGE_BYTES)
		return target_read(&kept->direct.reader, address, ret, size);

	uint64_t number = address / PAGE_BYTES + 1, slot = number % KEPT_PAGES;
	if (kept->numbers[slot] != number) {
		bool is_read = target_read(&kept->direct.reader, address - address % PAGE_BYTES, kept->pages[slot],
					   PAGE_BYTES);
		kept->numbers[slot] = is_read ? number : 0;
		if (!is_read)
			return false;
	}
	memcpy(ret, kept->pages[slot] + address % PAGE_BYTES, size);
	return true;
}

static int run(void *data)
{
	struct hotspot_job *job = data;
	struct direct_reader direct = direct_reader_of(job->tid);
	CLEANUP(free) struct page_reader *kept = job->keeps_pages ? malloc(sizeof(*kept)) : NULL;
	if (!kept)
		return job->run(job, &direct.reader);

	kept->reader = (struct target_reader){ .read = read_by_pages };
	kept->direct = direct;
	memset(kept->numbers, 0, sizeof(kept->numbers));
	return job->run(job, &kept->reader);
}

void hotspot_job_free(void *data)
{
	struct hotspot_job *job = data;

	if (job && job->release)
		job->release(job);
	free(job);
}

int hotspot_job_run(const struct runtime_instance *instance, void *variable)
{
	const struct process *process = instance->process;
	struct hotspot_job *job = *(void **)variable;
	if (!job || !process_is_alive(process))
		return job ? -ESRCH : -ENOMEM;

	job->tid = (pid_t)(process->leader_exit_ns ? process->tid : process->pid);
	job->vm = jvm_of(instance)->vm;
	int err = target_io_run(
		instance->options->io,
		&(struct target_job){ .pid = process->pid, .run = run, .abandon = hotspot_job_free, .data = job });
	if (err == -ETIMEDOUT)
		*(void **)variable = NULL;
	return err;
}
