/* Where the history of mappings meets /proc. */
#pragma once

#include "process/process.h"
#include "target/io.h"

struct maps_reader {
	struct target_io *io;
	struct processes *processes;
	/* Passes every change up to now to processes_apply(). */
	void (*catch_up)(void *context);
	void *context;
};

struct maps_news {
	bool has_read;
	/* Code that the process was thought to have has gone. */
	bool has_lost_code;
};

/* Reads what the history lacks for a sample at that time, if anything. It may block. */
struct maps_news process_maps_read(const struct maps_reader *reader, struct process *process, uint64_t time_ns);

/* For processes_hooks. */
uint64_t process_maps_gone_by(uint32_t pid, void *context);
