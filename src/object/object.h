/* One ELF file, read at arm's length. A sandboxed helper process maps and parses it, so a crash, a file that shrinks, a
 * read that hangs or runaway memory costs that file alone: from then on its requests fail with object_failure().
 * Callers hold the turn, and a call that asks the helper may give it up. Code is addressed by file offset; an "address"
 * is an ELF virtual address. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/turn.h"
#include "object/keeper.h"
#include "wire/facts.h"

/* The helper, and the caches that all files share. */
struct objects;

/* Zero in any field asks for its default. */
struct objects_options {
	/* Without one, make the objects before any target's file is open: see object/keeper.h. */
	struct keeper *keeper;
	struct turn *turn;
	size_t max_parsers;
	bool lines;
	bool unhurried;       /* take as long over DWARF as it needs; for work that no window waits for */
	size_t parser_bytes;  /* all that one parser may hold; by default there is no such bound */
	size_t dwarf_bytes;   /* what the DWARF of all files may cost together */
	size_t rule_bytes;    /* the bound of the unwind rule cache */
	uint64_t deadline_ns; /* for a request to make no progress */

	/* Even close() can block on FUSE. Gets every descriptor of a file that the objects are done with. */
	void (*close_fd)(int fd, void *context);
	void *context;
};

int objects_new(const struct objects_options *options, struct problem *problem, struct objects **ret);

/* Free every object first. */
void objects_free(struct objects *objects);
DEFINE_CLEANUP(struct objects *, objects_free)

/* Drops all that can be read again, here and in the helper. */
void objects_shed(struct objects *objects);

/* Call it now and then: the helper closes the files that were freed, and gives back memory. */
void objects_tidy(struct objects *objects);

/* While frozen, several threads may ask for rules at once. Whatever is not cached fails, and objects_take_miss() then
 * tells the thread that asked. */
void objects_freeze(struct objects *objects, bool is_frozen);
bool objects_take_miss(void);

struct objects_usage {
	uint64_t helper_cpu_ns; /* since objects_new() */
	uint64_t helper_rss_bytes;
	uint64_t cache_bytes; /* in this process */
	uint64_t requests;
	uint64_t restarts;
};

/* It does not wait. */
struct objects_usage objects_usage(struct objects *objects);

struct object;

/* Takes the descriptor, even on failure, and holds it until object_free(). name is for messages.
 * -ENOEXEC: not an ELF program or library. -EISDIR: a zip archive. Otherwise as object_failure(), or -ENOMEM. */
int object_open(struct objects *objects, int fd, const char *name, struct object **ret);
/* For the member of a zip archive that has this offset in it. The object's offsets are those in the archive. */
int object_open_member(struct objects *objects, int fd, uint64_t offset, const char *name, struct object **ret);
void object_free(struct object *object);
DEFINE_CLEANUP(struct object *, object_free)

const char *object_name(const struct object *object);

/* 0, -ETIMEDOUT if reading the file hung, or -EIO if it ended the helper. */
int object_failure(const struct object *object);

/* These four ask nothing of the helper. */
const struct object_facts *object_facts(const struct object *object);
bool object_address_of(const struct object *object, uint64_t offset, uint64_t *ret_address);
bool object_offset_of(const struct object *object, uint64_t address, uint64_t *ret_offset);
/* What to add to the file's addresses in a process that has this part of it mapped as code, from start to end. */
bool object_load_bias(const struct object *object, uint64_t offset, uint64_t start, uint64_t end, uint64_t *ret_bias);

/* Opens debug files, which the helper cannot. An absolute path is meant inside the target's root and is asked for with
 * directory 0. A relative one is asked for beneath each debug directory, from 0 up to directory_count. Paths come from
 * the file and must not lead out of that root or directory. Returns a descriptor of a regular file or a negative errno.
 */
struct debug_opener {
	int (*open)(const char *path, size_t directory, void *context);
	size_t directory_count;
	void *context;
};

/* Call it once, before the first rule or name is asked for. path is where the file is, as its process sees it.
 * Finding nothing is not an error. */
int object_attach_debug(struct object *object, const char *path, const struct debug_opener *opener);

/* Attaches the .dwo or .dwp files that lookups have wanted. Returns whether they wanted any: then repeat them. */
bool object_attach_split(struct object *object, const char *path, const struct debug_opener *opener);

struct object_frame {
	const char *function; /* not yet made printable */
	const char *file;     /* NULL without options.lines, or if unknown */
	uint32_t line;
	bool inlined;
};

struct object_place {
	size_t frame_count;                /* 0: the code has no name */
	const struct object_frame *frames; /* innermost first */
	size_t first_frame;                /* where they are in the array of all */
	uint64_t address;                  /* of the offset itself */
	uint64_t function_address;         /* of its function's start, or else `address` again */
};

/* Names any number of offsets, in few round trips. Pass a return address minus one.
 * The places, one for each offset, are valid until the next object_lookup() on any object, so
 * this is for a program with one thread. */
int object_lookup(struct object *object, const uint64_t *offsets, size_t count, const struct object_place **ret_places);

/* The same, into memory of the caller's, which starts zeroed. */
struct places {
	ARRAY(struct object_place) places;
	ARRAY(struct object_frame) frames;
	ARRAY(void *) replies;
};

int object_lookup_own(struct object *object, const uint64_t *offsets, size_t count, struct places *places);
void places_release(struct places *places);

static inline void places_release_cleanup(struct places *places)
{
	places_release(places);
}

/* The bits of enum names_note, as of the last lookup. */
unsigned object_notes(const struct object *object);

/* A defined function or variable. -ENOENT if there is none. */
int object_find_symbol(struct object *object, const char *name, struct object_symbol *ret);

/* The variable that holds an address, .bss included, and the address's offset in it. -ENOENT if there is none.
 * The helper is asked only about an address in the file's writable memory. */
int object_find_variable(struct object *object, uint64_t address, char ret_name[OBJECT_MAX_VARIABLE_NAME],
			 uint64_t *ret_offset);

/* The file's bytes at an address, before relocation. -EFAULT if they are not all in the file. */
int object_read(struct object *object, uint64_t address, void *ret_bytes, size_t size);

/* For src/unwind; see machine/rule.h. The rule is valid until the object is freed.
 * is_return: offset is a return address minus one, not an instruction that was about to run. */
struct rule;
int object_rule(struct object *object, uint64_t offset, bool is_return, const struct rule **ret);

/* Whether a return address minus one is in glibc's call of main() or of a thread's function. */
bool object_is_start(struct object *object, uint64_t offset);
