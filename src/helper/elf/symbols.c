#include "helper/elf/symbols.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "helper/elf/demangle.h"
#include "helper/elf/sections.h"

#define MAX_SYMBOLS (4 * 1000 * 1000)
/* Folding of identical code can give one address thousands of names. */
#define MAX_ALIASES 256
#define MAX_SPELLINGS 16384
#define MAX_UNSIZED_BYTES MIB
#define VERSION_HIDDEN 0x8000
#define TABLE_SHIFT 32

/* One of the names of an address. */
struct alias {
	struct symbol symbol;
	GElf_Sym entry;
	bool exported;
	bool superseded; /* kept only for programs linked long ago */
};

static void release_index(struct symbols *symbols)
{
	ranges_release(&symbols->functions);
	ranges_release(&symbols->unsized);
}

void symbols_release(struct symbols *symbols)
{
	release_index(symbols);
	symbols->table_count = 0;
}

static Elf_Data *find_table(Elf *elf, uint32_t type, size_t *ret_link)
{
	for (struct section section = { 0 }; sections_next(elf, &section);) {
		if (section.header.sh_type == type && !(section.header.sh_flags & SHF_COMPRESSED)) {
			*ret_link = section.header.sh_link;
			return elf_getdata(section.handle, NULL);
		}
	}
	return NULL;
}

bool symbols_add_table(struct symbols *symbols, Elf *elf, uint32_t type)
{
	struct symbol_table table = { .elf = elf, .exported = type == SHT_DYNSYM };
	GElf_Shdr strings;
	size_t unused = 0;

	table.symbols = find_table(elf, type, &table.strings_index);
	if (!table.symbols || symbols->table_count == SYMBOLS_MAX_TABLES)
		return false;

	/* libelf would inflate it at the first name, whatever its size. */
	if (!gelf_getshdr(elf_getscn(elf, table.strings_index), &strings) || (strings.sh_flags & SHF_COMPRESSED))
		return false;

	if (table.exported)
		table.versions = find_table(elf, SHT_GNU_versym, &unused);
	symbols->tables[symbols->table_count++] = table;
	return true;
}

static bool read_entry(const struct symbol_table *table, int index, GElf_Sym *ret)
{
	return index < MAX_SYMBOLS && gelf_getsym(table->symbols, index, ret);
}

static bool is_defined(const GElf_Sym *entry)
{
	return entry->st_shndx != SHN_UNDEF && entry->st_name;
}

/* Assembly often gives a function a size but no type. */
static bool is_function(const struct symbol_table *table, const GElf_Sym *entry)
{
	int type = GELF_ST_TYPE(entry->st_info);
	GElf_Shdr section;

	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC;
	return gelf_getshdr(elf_getscn(table->elf, entry->st_shndx), &section) && (section.sh_flags & SHF_EXECINSTR);
}

static bool is_indexed(const struct symbol_table *table, const GElf_Sym *entry)
{
	/* With neither a size nor a type, it is only a label. */
	return is_defined(entry) && (entry->st_size || GELF_ST_TYPE(entry->st_info) != STT_NOTYPE) &&
	       is_function(table, entry);
}

/* The functions are counted first, so that the index takes no more than it needs. */
static int reserve_index(struct symbols *symbols, size_t max_bytes)
{
	size_t sized = 0, unsized = 0;
	GElf_Sym entry;

	for (const struct symbol_table *table = symbols->tables; table < symbols->tables + symbols->table_count;
	     table++)
		for (int i = 0; read_entry(table, i, &entry); i++)
			*(entry.st_size ? &sized : &unsized) += is_indexed(table, &entry);
	if ((sized + unsized) * sizeof(struct range) > max_bytes)
		return -EFBIG;
	return ranges_reserve(&symbols->functions, sized) ?: ranges_reserve(&symbols->unsized, unsized);
}

int symbols_index(struct symbols *symbols, size_t max_bytes)
{
	release_index(symbols);

	int err = reserve_index(symbols, max_bytes);
	for (uint64_t number = 0; !err && number < symbols->table_count; number++) {
		const struct symbol_table *table = &symbols->tables[number];
		GElf_Sym entry;

		for (int i = 0; !err && read_entry(table, i, &entry); i++)
			if (is_indexed(table, &entry))
				err = ranges_add(entry.st_size ? &symbols->functions : &symbols->unsized,
						 entry.st_value, entry.st_value + (entry.st_size ?: MAX_UNSIZED_BYTES),
						 number << TABLE_SHIFT | i);
	}
	if (err) {
		release_index(symbols);
		return err;
	}

	ranges_sort(&symbols->functions);
	ranges_sort(&symbols->unsized);
	return 0;
}

static bool read_alias(const struct symbol_table *table, int index, struct alias *ret)
{
	GElf_Sym entry;
	if (!read_entry(table, index, &entry))
		return false;

	const char *name = elf_strptr(table->elf, table->strings_index, entry.st_name);
	if (!name || !*name)
		return false;

	GElf_Versym version = 0;
	const char *at = strchr(name, '@');
	if (table->versions)
		gelf_getversym(table->versions, index, &version);

	*ret = (struct alias){
		.symbol = { .name = name, .start = entry.st_value, .size = entry.st_size },
		.entry = entry,
		.exported = table->exported,
		.superseded = (version & VERSION_HIDDEN) || (at && at[1] != '@'),
	};
	return true;
}

bool symbols_is_vdso_name(const char *name)
{
	return text_starts_with(name, "__vdso_") || text_starts_with(name, "__kernel_");
}

/* The vDSO's functions keep their prefix, which tells them from the libc functions that call them. */
static long count_underscores(const char *stem)
{
	return symbols_is_vdso_name(stem) ? -1 : (long)strspn(stem, "_");
}

/* Programs are written with fallocate, not fallocate64, and spend their time in pthread_spin_unlock, not _init. */
static bool is_seldom_meant(const char *stem, size_t length)
{
	static const char *const endings[] = { "64", "_init" };

	for (size_t i = 0; i < LENGTH(endings); i++)
		if (length > strlen(endings[i]) && text_starts_with(stem + length - strlen(endings[i]), endings[i]))
			return true;
	return false;
}

/* An exported name wins over any other, so that installing a debug package renames nothing. */
static bool is_better_known(const struct alias *a, const struct alias *b)
{
	size_t a_length = 0;
	size_t b_length = 0;
	const char *a_stem = demangle_stem(a->symbol.name, &a_length);
	const char *b_stem = demangle_stem(b->symbol.name, &b_length);
	const long differences[] = {
		b->exported - a->exported,
		count_underscores(a_stem) - count_underscores(b_stem),
		a->superseded - b->superseded,
		is_seldom_meant(a_stem, a_length) - is_seldom_meant(b_stem, b_length),
		(GELF_ST_BIND(b->entry.st_info) == STB_GLOBAL) - (GELF_ST_BIND(a->entry.st_info) == STB_GLOBAL),
		(long)a_length - (long)b_length,
	};

	for (size_t i = 0; i < LENGTH(differences); i++)
		if (differences[i])
			return differences[i] < 0;
	return memcmp(a_stem, b_stem, a_length) < 0;
}

static bool find_best(const struct symbols *symbols, const struct ranges *ranges, uint64_t address, struct symbol *ret)
{
	const struct range *range = ranges_find(ranges, address);
	struct alias best = { 0 };

	for (int i = 0; range && i < MAX_ALIASES; i++, range = ranges_find_next(ranges, range, address)) {
		struct alias alias;
		if (best.symbol.name && range->start != best.symbol.start)
			break;
		if (read_alias(&symbols->tables[range->value >> TABLE_SHIFT], (int)(uint32_t)range->value, &alias) &&
		    (!best.symbol.name || is_better_known(&alias, &best)))
			best = alias;
	}

	if (best.symbol.name)
		*ret = best.symbol;
	return best.symbol.name;
}

bool symbols_at(const struct symbols *symbols, uint64_t address, struct symbol *ret)
{
	return find_best(symbols, &symbols->functions, address, ret);
}

bool symbols_unsized_before(const struct symbols *symbols, uint64_t address, struct symbol *ret)
{
	return find_best(symbols, &symbols->unsized, address, ret);
}

bool symbols_variable_at(const struct symbols *symbols, uint64_t address, struct symbol *ret)
{
	struct alias best = { 0 };

	for (const struct symbol_table *table = symbols->tables; table < symbols->tables + symbols->table_count;
	     table++) {
		struct alias alias;
		GElf_Sym entry;

		for (int i = 0; read_entry(table, i, &entry); i++)
			if (address - entry.st_value < entry.st_size && GELF_ST_TYPE(entry.st_info) == STT_OBJECT &&
			    is_defined(&entry) && read_alias(table, i, &alias) &&
			    (!best.symbol.name || is_better_known(&alias, &best)))
				best = alias;
	}

	if (best.symbol.name)
		*ret = best.symbol;
	return best.symbol.name;
}

static int compare_offsets(const void *left, const void *right)
{
	return (*(const uint32_t *)left > *(const uint32_t *)right) -
	       (*(const uint32_t *)left < *(const uint32_t *)right);
}

/* Where the string table has that name, which can also be the end of a longer one. Returns how many places. */
static size_t find_spellings(const struct symbol_table *table, const char *name, uint32_t ret_offsets[MAX_SPELLINGS])
{
	const Elf_Data *strings = elf_getdata(elf_getscn(table->elf, table->strings_index), NULL);
	const char *start = strings ? strings->d_buf : NULL, *at = start;
	size_t count = 0;

	while (at && count < MAX_SPELLINGS && (at = memmem(at, start + strings->d_size - at, name, strlen(name) + 1)))
		ret_offsets[count++] = at++ - start;
	return count;
}

/* The strings are searched first and the symbols then, each from start to end. Going from each symbol to its name would
 * jump about in a file of which only a little may be in memory at a time. */
static bool find_in_table(const struct symbol_table *table, const char *name, struct symbol *ret)
{
	uint32_t offsets[MAX_SPELLINGS];
	size_t count = find_spellings(table, name, offsets);
	GElf_Sym entry;

	for (int i = 0; count && read_entry(table, i, &entry); i++) {
		if (is_defined(&entry) && bsearch(&entry.st_name, offsets, count, sizeof(*offsets), compare_offsets)) {
			*ret = (struct symbol){ .name = elf_strptr(table->elf, table->strings_index, entry.st_name),
						.start = entry.st_value,
						.size = entry.st_size };
			return ret->name;
		}
	}
	return false;
}

bool symbols_find(const struct symbols *symbols, const char *name, struct symbol *ret)
{
	for (size_t number = 0; number < symbols->table_count; number++)
		if (find_in_table(&symbols->tables[number], name, ret))
			return true;
	return false;
}
