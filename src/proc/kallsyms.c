#include "proc/kallsyms.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"

#define HEXADECIMAL 16
#define MODULES_RECHECK_NS (100 * NS_PER_MS)
#define MAX_MADE_SYMBOLS 4096
/* The list gives no sizes. Outside the image nothing else bounds the last function before a gap. */
#define MAX_LOOSE_FUNCTION_BYTES 65536

struct symbol {
	uint64_t address;
	uint32_t name;
	bool is_code;
	/* Among several names for one address. */
	uint8_t rank;
};

struct made_symbol {
	uint64_t start;
	uint64_t end;
	char *name;
};

struct kallsyms {
	const char *directory;
	bool with_data;
	bool is_loaded;
	ARRAY(struct symbol) symbols;
	ARRAY(char) names;
	uint64_t text_start;
	uint64_t text_end;
	uint64_t image_end;
	uint64_t modules_hash;
	uint64_t modules_checked_ns;
	/* The newest last. */
	ARRAY(struct made_symbol) made;
};

int kallsyms_new(const char *directory, bool with_data, struct kallsyms **ret)
{
	struct kallsyms *kallsyms = calloc(1, sizeof(*kallsyms));
	if (!kallsyms)
		return -ENOMEM;

	kallsyms->directory = directory;
	kallsyms->with_data = with_data;
	*ret = kallsyms;
	return 0;
}

static void forget_made(struct kallsyms *kallsyms)
{
	ARRAY_FOREACH(made, kallsyms->made)
		free(made->name);
	kallsyms->made.count = 0;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	forget_made(kallsyms);
	free(kallsyms->made.items);
	free(kallsyms->symbols.items);
	free(kallsyms->names.items);
	free(kallsyms);
}

static FILE *open_list(const struct kallsyms *kallsyms, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", kallsyms->directory, name);
	return fopen(path, "re");
}

/* Of each module's name and address; its use count changes all the time. */
static uint64_t hash_modules(const struct kallsyms *kallsyms)
{
	CLEANUP(fclose) FILE *file = open_list(kallsyms, "modules");
	CLEANUP(free) char *line = NULL;
	uint64_t hash = 0;

	for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
		const char *address = strstr(line, " 0x");
		hash += hash_bytes(line, strcspn(line, " ")) ^ (address ? strtoull(address, NULL, HEXADECIMAL) : 0);
	}
	return hash;
}

static bool is_landmark(struct kallsyms *kallsyms, const char *name, uint64_t address)
{
	if (name[0] != '_')
		return name[0] == '$' || name[0] == '.';
	if (strcmp(name, "_stext") == 0)
		kallsyms->text_start = address;
	else if (strcmp(name, "_etext") == 0)
		kallsyms->text_end = address;
	else if (strcmp(name, "_end") == 0)
		kallsyms->image_end = address;
	else
		return text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") ||
		       text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end");
	return true;
}

/* A system call goes by several names, of which the one for 32-bit programs would mislead. */
static uint8_t rank_of(const char *name, char type)
{
	if (text_starts_with(name, "__ia32_"))
		return 0;
	return isupper((unsigned char)type) ? 2 : 1;
}

/* "address type name", and perhaps a tab and the module. */
static int add_line(struct kallsyms *kallsyms, char *line)
{
	char *at;
	uint64_t address = strtoull(line, &at, HEXADECIMAL);
	if (!address || strnlen(at, sizeof(" t ")) < sizeof(" t "))
		return 0;

	char type = at[1], *name = at + strlen(" t ");
	size_t length = strcspn(name, "\t\n");
	name[length] = '\0';
	bool is_code = strchr("tTwW", type);
	if (is_landmark(kallsyms, name, address) || (!is_code && !kallsyms->with_data))
		return 0;

	struct symbol symbol = { address, kallsyms->names.count, is_code, rank_of(name, type) };
	if (ARRAY_RESERVE(kallsyms->names, length + 1) || ARRAY_PUSH(kallsyms->symbols, symbol))
		return -ENOMEM;
	memcpy(kallsyms->names.items + symbol.name, name, length + 1);
	kallsyms->names.count += length + 1;
	return 0;
}

/* Of several at one address the last is taken: the best ranked, and then the one listed first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank - b->rank;
	return a->name < b->name ? 1 : -1;
}

static void load(struct kallsyms *kallsyms)
{
	CLEANUP(fclose) FILE *file = open_list(kallsyms, "kallsyms");
	CLEANUP(free) char *line = NULL;

	kallsyms->is_loaded = file || (errno != EMFILE && errno != ENFILE && errno != ENOMEM);
	kallsyms->modules_hash = hash_modules(kallsyms);
	kallsyms->modules_checked_ns = clock_monotonic_ns();
	kallsyms->symbols.count = kallsyms->names.count = 0;
	for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
		/* With some missing, their neighbours would get their samples. */
		if (add_line(kallsyms, line)) {
			kallsyms->symbols.count = 0;
			return;
		}
	}
	if (kallsyms->symbols.count)
		qsort(kallsyms->symbols.items, kallsyms->symbols.count, sizeof(struct symbol), compare_symbols);
}

static const struct symbol *find_below(const struct kallsyms *kallsyms, uint64_t address)
{
	size_t low = 0, high = kallsyms->symbols.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (kallsyms->symbols.items[middle].address > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low ? &kallsyms->symbols.items[low - 1] : NULL;
}

static void follow_modules(struct kallsyms *kallsyms)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (now_ns - kallsyms->modules_checked_ns < MODULES_RECHECK_NS)
		return;
	kallsyms->modules_checked_ns = now_ns;
	if (hash_modules(kallsyms) != kallsyms->modules_hash) {
		forget_made(kallsyms);
		load(kallsyms);
	}
}

const char *kallsyms_function(struct kallsyms *kallsyms, uint64_t address)
{
	if (!kallsyms->is_loaded)
		load(kallsyms);
	if (!kallsyms->symbols.count)
		return NULL;

	bool is_in_text = address >= kallsyms->text_start && address < kallsyms->text_end;
	if (!is_in_text) {
		follow_modules(kallsyms);
		for (size_t i = kallsyms->made.count; i-- > 0;)
			if (address >= kallsyms->made.items[i].start && address < kallsyms->made.items[i].end)
				return kallsyms->made.items[i].name;
	}

	const struct symbol *symbol = find_below(kallsyms, address);
	if (!symbol || !symbol->is_code)
		return NULL;
	if (!is_in_text && (address - symbol->address >= MAX_LOOSE_FUNCTION_BYTES ||
			    (symbol->address < kallsyms->text_end && address >= kallsyms->text_end)))
		return NULL;
	return kallsyms->names.items + symbol->name;
}

const char *kallsyms_variable(struct kallsyms *kallsyms, uint64_t address, uint64_t *ret_offset)
{
	if (!kallsyms->is_loaded)
		load(kallsyms);

	bool is_in_image = address >= kallsyms->text_end && address < kallsyms->image_end;
	const struct symbol *symbol = is_in_image ? find_below(kallsyms, address) : NULL;
	if (!symbol || symbol->is_code)
		return NULL;
	*ret_offset = address - symbol->address;
	return kallsyms->names.items + symbol->name;
}

int kallsyms_add(struct kallsyms *kallsyms, uint64_t address, uint64_t size, const char *name)
{
	/* The list has those that still exist. */
	if (kallsyms->made.count >= MAX_MADE_SYMBOLS) {
		forget_made(kallsyms);
		kallsyms->is_loaded = false;
	}

	struct made_symbol made = { address, address + size, strdup(name) };
	if (!made.name || ARRAY_PUSH(kallsyms->made, made)) {
		free(made.name);
		return -ENOMEM;
	}
	return 0;
}

bool kallsyms_are_hidden(const struct kallsyms *kallsyms)
{
	return kallsyms->is_loaded && !kallsyms->symbols.count;
}
