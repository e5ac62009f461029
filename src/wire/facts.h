/* What the helper tells its owner about a file, and the limits that both sides hold it to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/units.h"

#define OBJECT_MAX_BUILD_ID_BYTES 64
#define OBJECT_MAX_SONAME 128

struct object_facts {
	char build_id[2 * OBJECT_MAX_BUILD_ID_BYTES + 1]; /* in hexadecimal; empty if there is none */
	char soname[OBJECT_MAX_SONAME];
	uint64_t member_offset; /* where it begins, if it is in an archive; offsets count from the archive's start */
	uint16_t machine;       /* EM_X86_64 and the like */
	bool is_64_bit;
	bool is_go;
};

struct object_symbol {
	uint64_t address;
	uint64_t size;
	uint64_t offset; /* 0 if it takes no room in the file, as in .bss */
};
#define OBJECT_MAX_VARIABLE_NAME 256
#define OBJECT_MAX_READ_BYTES 4096

#define NAMES_MAX_FRAMES 64
#define NAMES_MAX_TEXT 1024 /* of a path or a name, with its NUL; only a Go name can be longer */
#define NAMES_MAX_CANDIDATES 6
#define NAMES_SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define NAMES_DEFAULT_BUDGET_BYTES (64 * MIB)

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
	NAMES_NOTE_SYMBOLS_TOO_LARGE = 1 << 9,
	NAMES_NOTE_NO_SPLIT_FILE = 1 << 10,
	NAMES_NOTE_WANTS_SPLIT_FILE = 1 << 11, /* only until it has been asked for */
};
