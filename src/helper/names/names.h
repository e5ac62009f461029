/* Turns the virtual addresses of one ELF file into names: symbol tables, PLT stubs, DWARF and Go's table.
 * It opens no file. Tables are read at the first lookup that needs them, so attach debug files before any lookup:
 *
 *	names_open(elf, &options, &names);
 *	for each role, in order:
 *		names_candidates(names, role, path, &candidates);
 *		for each candidate that opens: if (!names_attach(names, role, fd)) break;
 *	names_lookup(names, address, &frames);
 */
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/rate_limit.h"
#include "wire/facts.h"

/* What the DWARF of all open files may cost together. Set the first two fields and zero the rest. */
struct names_budget {
	size_t max_bytes;
	bool paced; /* give up inlines rather than keep the caller waiting */
	size_t used_bytes;
	struct rate_limit time;
};

struct names_options {
	struct names_budget *budget; /* outlives the names; NULL leaves DWARF unread */
	bool lines;
	size_t max_table_bytes; /* for the index of one file's symbols; 0 for no limit */
};

struct names;

/* The Elf stays the caller's, and must outlive the names. */
int names_open(Elf *elf, const struct names_options *options, struct names **ret);
void names_free(struct names *names);
DEFINE_CLEANUP(struct names *, names_free)

/* path is where the file is, as its process sees it. The count is 0 if no file is wanted in that role. */
void names_candidates(const struct names *names, enum names_role role, const char *path, struct names_candidates *ret);

/* Maps the file and checks that it belongs; the descriptor stays the caller's and may be closed at once.
 * -ESTALE: it is of another build. -ENOEXEC: it is not ELF. -ENODATA: it has nothing to add. */
int names_attach(struct names *names, enum names_role role, int fd);

/* While the notes have NAMES_NOTE_WANTS_SPLIT_FILE: where the next .dwo or .dwp file that lookups have wanted may be.
 * Attach it before asking for the next, and look the addresses up again after the last. */
void names_split_candidates(struct names *names, const char *path, struct names_candidates *ret);
int names_attach_split(struct names *names, int fd);

/* The attached debug file, which may hold a .debug_frame, or NULL. */
Elf *names_debug_elf(const struct names *names);

struct names_frame {
	const char *function; /* demangled, not yet made printable */
	const char *file;     /* NULL without options.lines, or if unknown */
	uint32_t line;
	bool inlined;
};

struct names_frames {
	size_t count;                                /* 0: the address has no name */
	uint64_t function_start;                     /* of the last frame's code; 0 if unknown */
	struct names_frame frames[NAMES_MAX_FRAMES]; /* innermost first; all but the last are inlined */
};

/* Pass a return address minus one. The strings are valid until the next lookup. Fails only with -ENOMEM. */
int names_lookup(struct names *names, uint64_t address, struct names_frames *ret);

/* Works until that time on the monotonic clock at holding the file's DWARF in less memory. Returns whether nothing is
 * left to do. */
bool names_digest(struct names *names, uint64_t until_ns);

/* After a lookup that found no name, where an unwind table says that the code begins at `start`: a function symbol
 * there that has no size names it. */
void names_lookup_unsized(struct names *names, uint64_t start, uint64_t address, struct names_frames *ret);

/* A defined function or variable, by its name in a symbol table. -ENOENT if there is none. ret_size may be NULL. */
int names_find_symbol(struct names *names, const char *name, uint64_t *ret_address, uint64_t *ret_size);

/* The variable whose size covers the address, demangled, and where it starts. -ENOENT if there is none. */
int names_find_variable(struct names *names, uint64_t address, char *ret_name, size_t size, uint64_t *ret_start);

unsigned names_notes(const struct names *names);

/* The file's Go table (helper/elf/go.h), or NULL. */
const struct go_table *names_go_table(struct names *names);
