#include "helper/names/names.h"

#include <string.h>

#include "helper/dwarf/inlines.h"
#include "helper/elf/demangle.h"
#include "helper/elf/go.h"
#include "helper/elf/plt.h"
#include "helper/elf/sections.h"
#include "helper/elf/symbols.h"
#include "helper/elf/vdso.h"
#include "helper/names/debug_file.h"

#define PLT_SUFFIX "@plt"

struct names {
	Elf *elf;
	struct names_options options;
	unsigned notes;
	struct debug_file attached[NAMES_ROLE_COUNT];
	struct debug_file embedded;

	/* Each part is tried once, when it is first needed. */
	struct symbols symbols;
	struct go_table *go;
	struct inlines *inlines;
	bool tables_tried;
	bool symbols_indexed;
	bool go_tried;
	bool inlines_tried;

	char function[NAMES_MAX_TEXT];
};

int names_open(Elf *elf, const struct names_options *options, struct names **ret)
{
	struct names *names = calloc(1, sizeof(*names));
	if (!names)
		return -ENOMEM;

	names->elf = elf;
	names->options = *options;
	*ret = names;
	return 0;
}

/* Forgets what was read, so that it is read again with a debug file that came later. */
static void release_parts(struct names *names)
{
	inlines_free(TAKE(names->inlines));
	symbols_release(&names->symbols);
	debug_file_release(&names->embedded);
	names->tables_tried = names->symbols_indexed = names->inlines_tried = false;
	names->notes &= NAMES_NOTE_GO_UNREADABLE;
}

void names_free(struct names *names)
{
	if (!names)
		return;

	release_parts(names);
	go_table_free(names->go);
	for (int role = 0; role < NAMES_ROLE_COUNT; role++)
		debug_file_release(&names->attached[role]);
	free(names);
}

Elf *names_debug_elf(const struct names *names)
{
	return names->attached[NAMES_ROLE_DEBUG].elf;
}

static Elf *dwarf_holder(const struct names *names)
{
	return names_debug_elf(names) && !debug_file_has_dwarf(names->elf) ? names_debug_elf(names) : names->elf;
}

static bool wants(const struct names *names, enum names_role role)
{
	if (names->attached[role].elf)
		return false;
	if (role == NAMES_ROLE_DEBUG)
		return !debug_file_has_dwarf(names->elf) || !sections_has(names->elf, ".symtab");
	return names->options.budget && debug_file_needs_supplement(dwarf_holder(names));
}

void names_candidates(const struct names *names, enum names_role role, const char *path, struct names_candidates *ret)
{
	ret->count = 0;
	if (wants(names, role))
		debug_file_candidates(dwarf_holder(names), role, path, ret);
}

int names_attach(struct names *names, enum names_role role, int fd)
{
	if (!wants(names, role))
		return -ENODATA;

	int err = debug_file_open(dwarf_holder(names), role, fd, &names->attached[role]);
	if (err == -ESTALE)
		names->notes |= NAMES_NOTE_STALE_DEBUG_FILE;
	if (!err)
		release_parts(names);
	return err;
}

const struct go_table *names_go_table(struct names *names)
{
	if (!names->go_tried) {
		int err = go_table_open(names->elf, &names->go);
		names->go_tried = err != -ENOMEM;
		if (err == -EBADMSG)
			names->notes |= NAMES_NOTE_GO_UNREADABLE;
	}
	return names->go;
}

static size_t max_table_bytes(const struct names *names)
{
	return names->options.max_table_bytes ? names->options.max_table_bytes : SIZE_MAX;
}

static int add_symbol_tables(struct names *names)
{
	if (names->tables_tried)
		return 0;

	symbols_release(&names->symbols);
	bool exported = symbols_add_table(&names->symbols, names->elf, SHT_DYNSYM);
	bool complete =
		(names_debug_elf(names) && symbols_add_table(&names->symbols, names_debug_elf(names), SHT_SYMTAB)) ||
		symbols_add_table(&names->symbols, names->elf, SHT_SYMTAB);

	if (!complete) {
		int err = debug_file_unpack(names->elf, max_table_bytes(names), &names->embedded);
		if (err == -ENOMEM)
			return err;
		if (err && err != -ENOENT)
			names->notes |= err == -EFBIG ? NAMES_NOTE_SYMBOLS_TOO_LARGE : NAMES_NOTE_DAMAGED;
		complete = !err && symbols_add_table(&names->symbols, names->embedded.elf, SHT_SYMTAB);
	}

	if (!complete)
		names->notes |= exported ? NAMES_NOTE_STRIPPED : NAMES_NOTE_NO_SYMBOLS;
	names->tables_tried = true;
	return 0;
}

static int index_symbols(struct names *names)
{
	if (names->symbols_indexed)
		return 0;

	int err = add_symbol_tables(names) ?: symbols_index(&names->symbols, max_table_bytes(names));

	/* The exported functions may still fit. */
	for (; err == -EFBIG; err = symbols_index(&names->symbols, max_table_bytes(names))) {
		names->notes |= NAMES_NOTE_SYMBOLS_TOO_LARGE;
		names->symbols.table_count--;
	}
	if (err)
		return err;

	if (!names->symbols.functions.list.count)
		names->notes |= NAMES_NOTE_NO_SYMBOLS;
	names->symbols_indexed = true;
	return 0;
}

static int open_inlines(struct names *names)
{
	Elf *holder = dwarf_holder(names);
	Elf *supplement = names->attached[NAMES_ROLE_SUPPLEMENT].elf;

	if (names->inlines_tried)
		return names->inlines ? 0 : -ENOENT;

	names->inlines_tried = true;
	if (!names->options.budget || !debug_file_has_dwarf(holder))
		return -ENOENT;
	if (!supplement && debug_file_needs_supplement(holder)) {
		names->notes |= NAMES_NOTE_NO_SUPPLEMENT;
		return -ENOENT;
	}

	int err = inlines_open(holder, supplement, &names->options, &names->inlines);
	names->inlines_tried = err != -ETIME;
	return err;
}

/* Whatever goes wrong with DWARF, the symbol still stands. */
static void look_up_dwarf(struct names *names, uint64_t address, struct names_frames *ret)
{
	int err = open_inlines(names) ?: inlines_lookup(names->inlines, address, ret);
	if (!err)
		return;

	ret->frames[0] = (struct names_frame){ 0 };
	ret->count = 1;
	if (err == -EFBIG || err == -ENOMEM)
		names->notes |= NAMES_NOTE_DWARF_TOO_LARGE;
	else if (err == -ETIME)
		names->notes |= NAMES_NOTE_DWARF_TOO_SLOW;
	else if (err != -ENOENT)
		names->notes |= NAMES_NOTE_DWARF_UNREADABLE;
}

static bool fits(const char *text)
{
	return text && strnlen(text, NAMES_MAX_TEXT) < NAMES_MAX_TEXT;
}

/* Go's table is used even where there are symbols, so that stripping a program changes no name. */
static bool look_up_go(struct names *names, uint64_t address, struct names_frames *ret)
{
	const struct go_table *table = names_go_table(names);
	struct go_frame frames[NAMES_MAX_FRAMES];
	struct go_function function;

	if (!table || !go_find_function(table, address, &function))
		return false;

	ret->function_start = function.start;
	ret->count = go_frames(table, &function, address, frames, LENGTH(frames));
	for (size_t i = 0; i < ret->count; i++) {
		bool placed = names->options.lines && fits(frames[i].file);
		ret->frames[i] = (struct names_frame){
			.function = frames[i].function,
			.file = placed ? frames[i].file : NULL,
			.line = placed ? frames[i].line : 0,
			.inlined = i + 1 < ret->count,
		};
	}
	return true;
}

static bool look_up_plt(struct names *names, uint64_t address, struct names_frames *ret)
{
	struct symbol stub;
	if (!plt_at(names->elf, &names->symbols, address, &stub))
		return false;

	demangle(stub.name, names->function, sizeof(names->function) - strlen(PLT_SUFFIX));
	memcpy(names->function + strlen(names->function), PLT_SUFFIX, sizeof(PLT_SUFFIX));
	ret->frames[0] = (struct names_frame){ .function = names->function };
	ret->function_start = stub.start;
	ret->count = 1;
	return true;
}

int names_lookup(struct names *names, uint64_t address, struct names_frames *ret)
{
	ret->count = 0;
	ret->function_start = 0;
	if (look_up_go(names, address, ret))
		return 0;

	int err = index_symbols(names);
	if (err || look_up_plt(names, address, ret))
		return err;

	look_up_dwarf(names, address, ret);

	/* The symbol names the function itself, so that its name is the same with and without DWARF. */
	struct names_frame *outermost = &ret->frames[ret->count - 1];
	struct symbol symbol;
	if (symbols_at(&names->symbols, address, &symbol) || vdso_at(names->elf, &names->symbols, address, &symbol)) {
		demangle(symbol.name, names->function, sizeof(names->function));
		outermost->function = names->function;
		ret->function_start = symbol.start;
	}
	if (!outermost->function)
		ret->count = 0;
	return 0;
}

bool names_digest(struct names *names, uint64_t until_ns)
{
	return !names->inlines || inlines_digest(names->inlines, until_ns);
}

void names_lookup_unsized(struct names *names, uint64_t start, uint64_t address, struct names_frames *ret)
{
	struct symbol symbol;

	/* The table of a signal's return begins one byte early, for unwinders that look just before a return address.
	 */
	if (!symbols_unsized_before(&names->symbols, address, &symbol) || symbol.start - start > 1)
		return;
	ret->function_start = symbol.start;
	demangle(symbol.name, names->function, sizeof(names->function));
	ret->frames[0] = (struct names_frame){ .function = names->function };
	ret->count = 1;
}

/* Every Go name has its package before a dot. */
static bool find_go_function(struct names *names, const char *name, struct symbol *ret)
{
	const struct go_table *table = strchr(name, '.') ? names_go_table(names) : NULL;
	uint64_t start, end;

	if (!table || !go_find_by_name(table, name, &start, &end) || end < start)
		return false;
	*ret = (struct symbol){ .start = start, .size = end - start };
	return true;
}

int names_find_symbol(struct names *names, const char *name, uint64_t *ret_address, uint64_t *ret_size)
{
	struct symbol symbol;
	int err = add_symbol_tables(names);
	if (err)
		return err;
	if (!symbols_find(&names->symbols, name, &symbol) && !find_go_function(names, name, &symbol))
		return -ENOENT;

	*ret_address = symbol.start;
	if (ret_size)
		*ret_size = symbol.size;
	return 0;
}

int names_find_variable(struct names *names, uint64_t address, char *ret_name, size_t size, uint64_t *ret_start)
{
	struct symbol symbol;
	int err = add_symbol_tables(names);
	if (err)
		return err;
	if (!symbols_variable_at(&names->symbols, address, &symbol))
		return -ENOENT;

	demangle(symbol.name, ret_name, size);
	*ret_start = symbol.start;
	return 0;
}

unsigned names_notes(const struct names *names)
{
	if (!names->inlines)
		return names->notes;
	return names->notes | (inlines_lacks_split_file(names->inlines) ? NAMES_NOTE_NO_SPLIT_FILE : 0) |
	       (split_files_has_wishes(inlines_split_files(names->inlines)) ? NAMES_NOTE_WANTS_SPLIT_FILE : 0);
}

void names_split_candidates(struct names *names, const char *path, struct names_candidates *ret)
{
	ret->count = 0;
	if (names->inlines)
		split_files_ask(inlines_split_files(names->inlines), path, ret);
}

int names_attach_split(struct names *names, int fd)
{
	if (!names->inlines)
		return -ENODATA;

	const struct names_budget *budget = names->options.budget;
	size_t room = (budget->max_bytes - MIN(budget->used_bytes, budget->max_bytes)) / 2;
	int err = split_files_attach(inlines_split_files(names->inlines), fd, room);
	if (err == -EFBIG)
		names->notes |= NAMES_NOTE_DWARF_TOO_LARGE;
	return err;
}
