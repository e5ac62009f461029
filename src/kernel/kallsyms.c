#include "kernel/kallsyms.h"

#include <limits.h>
#include <string.h>

#include "abi/records.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

#define LIST_START_BYTES 4096
#define MAX_MADE_SYMBOLS 4096

struct made_symbol {
	uint64_t start;
	uint64_t end;
	char *name;
};

struct kallsyms {
	kallsyms_describer *describe;
	void *context;
	bool are_shown;
	bool were_missed;
	/* The newest last. */
	ARRAY(struct made_symbol) made;
	char name[KERNEL_SYMBOL_BYTES];
};

bool kallsyms_are_shown(const char *directory)
{
	char path[PATH_MAX], text[LIST_START_BYTES];

	snprintf(path, sizeof(path), "%s/kallsyms", directory);
	if (file_read_start(path, text, sizeof(text)) <= 0)
		return false;
	for (const char *line = text; line; line = strchr(line + 1, '\n'))
		if (strtoull(line, NULL, 16))
			return true;
	return false;
}

int kallsyms_new(const char *directory, kallsyms_describer *describe, void *context, struct kallsyms **ret)
{
	struct kallsyms *kallsyms = malloc(sizeof(*kallsyms));
	if (!kallsyms)
		return -ENOMEM;

	*kallsyms = (struct kallsyms){ .describe = describe,
				       .context = context,
				       .are_shown = kallsyms_are_shown(directory) };
	*ret = kallsyms;
	return 0;
}

void kallsyms_ignore_hiding(struct kallsyms *kallsyms)
{
	kallsyms->are_shown = true;
}

static void forget_oldest(struct kallsyms *kallsyms, size_t count)
{
	struct made_symbol *made = kallsyms->made.items;

	for (size_t i = 0; i < kallsyms->made.count; i++) {
		if (i < count)
			free(made[i].name);
		else
			made[i - count] = made[i];
	}
	kallsyms->made.count -= count;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	forget_oldest(kallsyms, kallsyms->made.count);
	free(kallsyms->made.items);
	free(kallsyms);
}

/* The kernel answers "name+0x10/0x40", perhaps with a module after it; or with the bare address. */
const char *kallsyms_variable(struct kallsyms *kallsyms, uint64_t address, uint64_t *ret_offset)
{
	kallsyms->were_missed |= !kallsyms->are_shown;

	const char *text = kallsyms->are_shown ? kallsyms->describe(address, kallsyms->context) : NULL;
	const char *plus = text ? strchr(text, '+') : NULL;
	if (!plus)
		return NULL;

	snprintf(kallsyms->name, sizeof(kallsyms->name), "%.*s", (int)(plus - text), text);
	*ret_offset = strtoull(plus + 1, NULL, 16);
	return kallsyms->name;
}

/* It marks where a section begins or ends, and says nothing of the code that follows. */
static bool is_landmark(const char *name)
{
	return strcmp(name, "_stext") == 0 || strcmp(name, "_etext") == 0 || text_ends_with(name, "_text_start") ||
	       text_ends_with(name, "_text_end");
}

const char *kallsyms_function(struct kallsyms *kallsyms, uint64_t address)
{
	uint64_t offset;
	const char *name = kallsyms_variable(kallsyms, address, &offset);

	if (name)
		return is_landmark(name) ? NULL : name;
	for (size_t i = kallsyms->made.count; kallsyms->are_shown && i-- > 0;)
		if (address >= kallsyms->made.items[i].start && address < kallsyms->made.items[i].end)
			return kallsyms->made.items[i].name;
	return NULL;
}

int kallsyms_add(struct kallsyms *kallsyms, uint64_t address, uint64_t size, const char *name)
{
	if (kallsyms->made.count >= MAX_MADE_SYMBOLS)
		forget_oldest(kallsyms, MAX_MADE_SYMBOLS / 2);

	struct made_symbol made = { address, address + size, strdup(name) };
	if (!made.name || ARRAY_PUSH(kallsyms->made, made)) {
		free(made.name);
		return -ENOMEM;
	}
	return 0;
}

bool kallsyms_were_missed(const struct kallsyms *kallsyms)
{
	return kallsyms->were_missed;
}
