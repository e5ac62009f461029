/* Opens a target's files. They are read with our privileges, so only regular files are opened, and a path never leads
 * out of the root that it was given for. Close the descriptors with target_io_close(). */
#pragma once

#include <sys/stat.h>

#include "process/process.h"
#include "target/io.h"

struct opened_file {
	int fd;
	struct stat status;
	/* On a filesystem that answers fstat() from memory. */
	bool is_local;
};

/* The very file that was mapped, even if it has since been deleted or replaced, or the process has gone.
 * -ENOENT if that is no longer to be had. */
int files_open_mapping(struct target_io *io, const struct process *process, const struct mapping *mapping,
		       struct opened_file *ret);

/* By a path as the process sees it. One of its mappings tells which root it had, should it have ended. */
int files_open_in_root(struct target_io *io, const struct process *process, const struct mapping *mapping,
		       const char *path, struct opened_file *ret);

/* By a path beneath one of our own directories. */
int files_open_beneath(struct target_io *io, const char *directory, const char *path, struct opened_file *ret);

/* Whether its contents have changed since it was opened. */
bool files_is_overwritten(struct target_io *io, const struct opened_file *file);

bool files_is_elf(struct target_io *io, const struct opened_file *file);

/* Whether the mapping is sure to be of this file, as it was when opened. */
bool files_is_mapped(struct target_io *io, const struct opened_file *file, const struct mapping *mapping);

/* On the calling thread, which must be a worker: `path` with `root` as its root directory. */
int files_open_blocking(const char *root, const char *path, struct opened_file *ret);

/* A descriptor of a copy of the vDSO, which is the same in every process of our own word size. */
int files_open_vdso(void);
