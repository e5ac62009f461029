/* Reads of a JVM, in bulk. On a busy host a trip to a worker costs more than hundreds of reads, so each step of the
 * work on a sample is one job. */
#pragma once

#include "runtime/hotspot/jvm.h"

/* The first member of each job's own structure, which is on the heap. */
struct hotspot_job {
	int (*run)(struct hotspot_job *job, struct target_reader *memory);
	/* May be NULL. Frees what the job points to. */
	void (*release)(struct hotspot_job *job);
	/* Each page is read once. Such a job calls target_forget() before it checks that what it read still holds. */
	bool keeps_pages;

	/* These are set by hotspot_job_run(). */
	pid_t tid;
	struct hotspot_vm vm;
};

void hotspot_job_free(void *data);

static inline void hotspot_job_free_cleanup(void *variable)
{
	hotspot_job_free(*(void **)variable);
}

/* `variable` points to the pointer to the job, which may be NULL, and becomes NULL if the job got stuck. Returns what
 * run() did, or -ENOMEM, -ESRCH or -ETIMEDOUT. */
int hotspot_job_run(const struct runtime_instance *instance, void *variable);
