/* The files that processes have mapped, each opened once however many map it. */
#pragma once

#include "object/object.h"
#include "target/files.h"

struct module {
	uint64_t id;
	/* NULL if the file could not be opened or read; `error` says why. -ENOEXEC: it is no ELF file. */
	struct object *object;
	int error;
	char *path;
	/* The object's descriptor, and the file as it was when opened. */
	struct opened_file file;
	/* Set by whoever holds the ID, and cleared by modules_sweep(). */
	bool is_used;
	bool is_mapped;
	uint64_t retry_ns;
};

struct modules;

/* The directories must outlive it. */
int modules_new(struct objects *objects, struct target_io *io, const char *const *debug_directories,
		size_t directory_count, struct modules **ret);
void modules_free(struct modules *modules);

/* Opens the file if need be, and sets mapping->module_id. NULL for memory that is no file, or without memory.
 * A module is valid until the next sweep. */
struct module *modules_open(struct modules *modules, const struct process *process, struct mapping *mapping);

/* A file that was written over in place no longer says what ran. Whoever still maps it opens it anew. */
bool modules_notice_overwrite(struct modules *modules, struct module *module);

struct module *modules_find(const struct modules *modules, uint64_t id);
size_t modules_count(const struct modules *modules);

/* An open file pins its mount, so this closes those that have not been used since the last sweep, or that no living
 * process maps. */
void modules_sweep(struct modules *modules, struct processes *processes);
