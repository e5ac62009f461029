/* perf's records of forks, execs, exits and new code, from every CPU, put in order of time. Safe from any thread. */
#pragma once

#include "abi/changes.h"
#include "base/log.h"

struct sideband;

/* Its buffers are added to epoll_fd, and become readable as they fill. */
int sideband_new(int epoll_fd, struct sideband **ret, struct problem *problem);
void sideband_free(struct sideband *sideband);

/* Empties the kernel's buffers into bounded memory. Returns how many changes are waiting. */
size_t sideband_drain(struct sideband *sideband);

/* Calls back with every change up to now. Only one thread may do this. */
void sideband_deliver(struct sideband *sideband, void (*apply)(const struct change *change, void *context),
		      void *context);

void sideband_follow_cpus(struct sideband *sideband);
