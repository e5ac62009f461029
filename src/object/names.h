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
#include "base/units.h"

#define NAMES_MAX_FRAMES 64
#define NAMES_MAX_TEXT 1024 /* of a path or a name, with its NUL; only a Go name can be longer */
#define NAMES_MAX_CANDIDATES 6
#define NAMES_SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define NAMES_DEFAULT_BUDGET_BYTES (64 * MIB)

/* What the DWARF of all open files may cost together. Set the first two fields and zero the rest. */
struct names_budget {
	size_t max_bytes;
	bool paced; /* give up inlines rather than keep the caller waiting */
	size_t used_bytes;
	uint64_t busy_until_ns;
};

struct names_options {
	struct names_budget *budget; /* outlives the names; NULL leaves DWARF unread */
	bool lines;
	bool file_backed; /* the Elf is an unchanged mapping of a file, so pages that were read may be dropped */
};

struct names;

/* The Elf stays the caller's, and must outlive the names. */
int names_open(Elf *elf, const struct names_options *options, struct names **ret);
void names_free(struct names *names);
DEFINE_CLEANUP(struct names *, names_free)

enum names_role {
	NAMES_ROLE_DEBUG,      /* by build ID or .gnu_debuglink */
	NAMES_ROLE_SUPPLEMENT, /* what dwz moved out: .gnu_debugaltlink */
	NAMES_ROLE_COUNT,
};

/* An absolute path is to be tried inside the target's root only. A relative one is to be tried beneath each debug
 * directory: NAMES_SYSTEM_DEBUG_DIR in the target's root, the same on the host, and every --debug-dir.
 * Paths come from the file, so whoever opens them must keep them inside that root or directory. */
struct names_candidates {
	size_t count;
	char paths[NAMES_MAX_CANDIDATES][NAMES_MAX_TEXT];
};

/* path is where the file is, as its process sees it. The count is 0 if no file is wanted in that role. */
void names_candidates(const struct names *names, enum names_role role, const char *path, struct names_candidates *ret);

/* Maps the file and checks that it belongs; the descriptor stays the caller's and may be closed at once.
 * -ESTALE: it is of another build. -ENOEXEC: it is not ELF. -ENODATA: it has nothing to add. */
int names_attach(struct names *names, enum names_role role, int fd);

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

/* After a lookup that found no name, where an unwind table says that the code begins at `start`: a function symbol
 * there that has no size names it. */
void names_lookup_unsized(struct names *names, uint64_t start, uint64_t address, struct names_frames *ret);

/* A defined function or variable, by its name in a symbol table. -ENOENT if there is none. ret_size may be NULL. */
int names_find_symbol(struct names *names, const char *name, uint64_t *ret_address, uint64_t *ret_size);

/* The variable whose size covers the address, demangled, and where it starts. -ENOENT if there is none. */
int names_find_variable(struct names *names, uint64_t address, char *ret_name, size_t size, uint64_t *ret_start);

/* What is missing, as bits. They can appear at any lookup. */
enum names_note {
	NAMES_NOTE_NO_SYMBOLS = 1 << 0, /* no function has a name */
	NAMES_NOTE_STRIPPED = 1 << 1,   /* only exported functions have names */
	NAMES_NOTE_STALE_DEBUG_FILE = 1 << 2,
	NAMES_NOTE_NO_SUPPLEMENT = 1 << 3,
	NAMES_NOTE_DWARF_TOO_LARGE = 1 << 4,
	NAMES_NOTE_DWARF_TOO_SLOW = 1 << 5,
	NAMES_NOTE_DWARF_UNREADABLE = 1 << 6,
	NAMES_NOTE_GO_UNREADABLE = 1 << 7,
	NAMES_NOTE_DAMAGED = 1 << 8,
};

unsigned names_notes(const struct names *names);

/* The file's Go table (object/go.h), or NULL. */
const struct go_table *names_go_table(struct names *names);
