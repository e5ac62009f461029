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
	/* The process that mapped it last, in whose root its debug files are looked for. Only the PIDs are set. */
	struct process user;
	struct file_hint hint;
	/* When it was last opened or found for use. Files are closed by this age. */
	uint64_t used_ns;
	/* A thread is reading its headers, and others wait for that. */
	bool is_opening;
	bool is_mapped;
	uint64_t retry_ns;
};

struct modules;

/* The directories must outlive it. */
int modules_new(struct objects *objects, struct target_io *io, const char *const *debug_directories,
		size_t directory_count, struct modules **ret);
void modules_free(struct modules *modules);

/* Opens the file if need be, and sets mapping->module_id. NULL for memory that is no file, or without memory.
 * It may block. */
struct module *modules_open(struct modules *modules, const struct process *process, struct mapping *mapping);

/* The module that modules_open() would return, if that needs no I/O; else NULL. Several threads may call it at once. */
struct module *modules_opened(const struct modules *modules, const struct mapping *mapping);

/* As object_lookup_own(), with any .dwo or .dwp files that the offsets need. It may block. */
int modules_lookup(struct modules *modules, struct module *module, const uint64_t *offsets, size_t count,
		   struct places *places);

/* A file that was written over in place no longer says what ran. Whoever still maps it opens it anew. */
bool modules_notice_overwrite(struct modules *modules, struct module *module);

/* This counts as a use. */
struct module *modules_use(const struct modules *modules, uint64_t id);
struct module *modules_find(const struct modules *modules, uint64_t id);
size_t modules_count(const struct modules *modules);

/* Both close only files that have not been used since `held_ns`, as unfinished work may still point to the others.
 * An open file pins its mount, so the first closes those unused since `idle_ns`, and those that no process maps.
 * The second closes the longest unused, until at most `max_count` are left. */
void modules_sweep(struct modules *modules, struct processes *processes, uint64_t idle_ns, uint64_t held_ns);
void modules_trim(struct modules *modules, size_t max_count, uint64_t held_ns);
