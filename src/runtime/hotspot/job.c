#include "runtime/hotspot/job.h"

static int run(void *data)
{
	struct hotspot_job *job = data;
	struct direct_reader direct = direct_reader_of(job->tid);
	CLEANUP(free) struct paged_reader *paged = job->keeps_pages ? malloc(sizeof(*paged)) : NULL;
	if (!paged)
		return job->run(job, &direct.reader);

	paged_reader_init(paged, job->tid);
	return job->run(job, &paged->reader);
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
