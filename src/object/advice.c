#include "object/advice.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "wire/facts.h"

#define ADD_DEBUG_FILE "put its unstripped build or debug file in a directory given with --debug-dir"

static const struct {
	unsigned note;
	const char *text;
} note_texts[] = {
	{ NAMES_NOTE_NO_SUPPLEMENT,
	  "no inlines or lines, because the dwz file that its DWARF refers to is missing; put it in a directory given with --debug-dir" },
	{ NAMES_NOTE_NO_SPLIT_FILE,
	  "some inlines are missing, because a .dwo file of this build was not found; put it, or the .dwp file, beside the program or in a directory given with --debug-dir" },
	{ NAMES_NOTE_WANTS_SPLIT_FILE,
	  "some inlines are missing, because not all of its .dwo files could be read in time; pack them into a .dwp file" },
	{ NAMES_NOTE_SYMBOLS_TOO_LARGE,
	  "names were left out, because its symbols are too large for the memory budget; raise --max-memory, or add them with `ebprof symbolize`" },
	{ NAMES_NOTE_DWARF_TOO_LARGE,
	  "inlines and lines were left out, because its DWARF is too large for the memory budget; `ebprof symbolize` adds them" },
	{ NAMES_NOTE_DWARF_TOO_SLOW,
	  "some inlines and lines were left out, because decoding them would have delayed a window; `ebprof symbolize` adds them" },
	{ NAMES_NOTE_DWARF_UNREADABLE,
	  "inlines and lines were left out, because its DWARF is damaged or of an unknown form" },
};

/* The first that applies is given. */
static const struct {
	unsigned note;
	const char *text;
} causes[] = {
	{ NAMES_NOTE_SYMBOLS_TOO_LARGE,
	  "its symbols are too large for the memory budget; raise --max-memory, or add the names with `ebprof symbolize`" },
	{ NAMES_NOTE_GO_UNREADABLE,
	  "its Go table is damaged, 32-bit or older than Go 1.18; rebuild it without -ldflags=-s" },
	{ NAMES_NOTE_DAMAGED, "its symbols are damaged; reinstall it, or " ADD_DEBUG_FILE },
	{ NAMES_NOTE_STALE_DEBUG_FILE,
	  "the debug file found for it is of another build; install the one that matches, or " ADD_DEBUG_FILE },
};

/* Debian's and Ubuntu's names, by the start of the file's name. */
static const struct {
	const char *file;
	const char *package;
} packages[] = {
	{ "libc.so.6", "libc6-dbg" },
	{ "libm.so.6", "libc6-dbg" },
	{ "libpthread.so.0", "libc6-dbg" },
	{ "ld-linux", "libc6-dbg" },
	{ "ld-musl", "musl-dbgsym (musl-dbg on Alpine)" },
	{ "libstdc++.so.6", "libstdc++6-dbgsym" },
	{ "python3", "python3-dbg" },
	{ "libpython3", "python3-dbg" },
	{ "libjvm.so", "the JDK's openjdk-N-dbg" },
};

static const char *const package_directories[] = { "/usr/bin/", "/usr/sbin/", "/usr/lib", "/bin/", "/sbin/", "/lib" };

const char *advice_note_text(unsigned note)
{
	for (size_t i = 0; i < LENGTH(note_texts); i++)
		if (note_texts[i].note == note)
			return note_texts[i].text;
	return NULL;
}

static bool is_packaged(const char *path)
{
	for (size_t i = 0; i < LENGTH(package_directories); i++)
		if (text_starts_with(path, package_directories[i]))
			return true;
	return false;
}

static const char *find_package(const char *path)
{
	for (size_t i = 0; i < LENGTH(packages); i++)
		if (text_starts_with(text_base_name(path), packages[i].file))
			return packages[i].package;
	return "its package's -dbgsym or -debuginfo package";
}

static const char *find_cause(const char *path, unsigned notes)
{
	if (text_starts_with(path, "[vdso]"))
		return "the kernel keeps no names for the vDSO's inner functions; the caller shows which call it was";
	for (size_t i = 0; i < LENGTH(causes); i++)
		if (notes & causes[i].note)
			return causes[i].text;
	if (!(notes & (NAMES_NOTE_STRIPPED | NAMES_NOTE_NO_SYMBOLS)))
		return "no symbol covers this code; keep local symbols when linking, and give assembly functions a .size";
	return is_packaged(path) ? NULL : "it is stripped; build it without -s or strip, or " ADD_DEBUG_FILE;
}

struct advice advice_for_unnamed(const char *path, unsigned notes)
{
	const char *cause = find_cause(path, notes);
	struct advice advice;

	if (cause)
		snprintf(advice.text, sizeof(advice.text), "%s", cause);
	else
		snprintf(advice.text, sizeof(advice.text), "it is stripped; install %s, or " ADD_DEBUG_FILE,
			 find_package(path));
	return advice;
}
