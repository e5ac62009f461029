/* Holds a window's CPU samples against the kernel's own count of CPU time, so that a hole cannot pass in silence. */
#pragma once

#include "kernel/cpu_count.h"
#include "store/metadata.h"

/* A reading, and the start or end of a window that it was taken for. */
struct cpu_mark {
	struct cpu_reading reading;
	uint64_t cut_ns;
};

/* Puts the kernel's count in the metadata, unless it is too uncertain to compare with. */
void cpu_check_set_count(struct metadata *metadata, const struct cpu_mark *start, const struct cpu_mark *end);

/* Once the window's samples are totalled: adds the share of that count that they stand for, and a note if it is off. */
void cpu_check_judge(struct metadata *metadata);
