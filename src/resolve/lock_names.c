#include "resolve/lock_names.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/text.h"

#define LOCK_NAME_BYTES 320
#define VARIABLE_BYTES 256
#define TAG_MASK 0xffffff
/* Some programs wait at a new address each time. */
#define MAX_KEPT_NAMES 16384

struct lock_key {
	uint64_t process_serial;
	uint64_t address;
};

struct lock_names {
	const struct namers *namers;
	/* Random, for tags that must not give a kernel address away. */
	uint64_t secret;
	struct table by_address;
	struct intern texts;
};

struct variable_search {
	const struct modules *modules;
	uint64_t address;
	uint64_t offset;
	char name[VARIABLE_BYTES];
};

static const char *const type_names[] = {
	[LOCK_FUTEX] = "futex",       [LOCK_FUTEX_BITSET] = "futex", [LOCK_FUTEX_PI] = "futex",
	[LOCK_SPIN] = "spinlock",     [LOCK_MUTEX] = "mutex",        [LOCK_RWSEM] = "rwsem",
	[LOCK_RT_MUTEX] = "rt_mutex", [LOCK_MMAP] = "rwsem",         [LOCK_SEMAPHORE] = "semaphore",
};

int lock_names_new(const struct namers *namers, struct lock_names **ret)
{
	CLEANUP(free) struct lock_names *names = malloc(sizeof(*names));
	if (!names)
		return -ENOMEM;

	*names = (struct lock_names){ .namers = namers, .by_address = TABLE_OF(struct lock_key, const char *) };
	if (getrandom(&names->secret, sizeof(names->secret), 0) < 0)
		return -errno;
	*ret = TAKE(names);
	return 0;
}

void lock_names_clear(struct lock_names *names)
{
	table_release(&names->by_address);
	intern_release(&names->texts);
}

void lock_names_free(struct lock_names *names)
{
	if (names)
		lock_names_clear(names);
	free(names);
}

/* Only code is in the history, but a file's data is moved by as much as its code. */
static void search_mapping(struct mapping *mapping, void *context)
{
	struct variable_search *search = context;
	const struct module *module = modules_find(search->modules, mapping->module_id);
	uint64_t bias = 0;

	if (search->name[0] || !module || !module->object ||
	    !object_load_bias(module->object, mapping->offset, mapping->start, mapping->end, &bias))
		return;
	if (object_find_variable(module->object, search->address - bias, search->name, &search->offset))
		search->name[0] = '\0';
}

/* Tells kernel locks apart without giving their addresses away. */
static uint64_t tag_of(const struct lock_names *names, uint64_t address)
{
	uint64_t salted[] = { names->secret, address };
	return hash_bytes(salted, sizeof(salted)) & TAG_MASK;
}

static struct lock_name describe(const struct lock_names *names, enum lock_type type, uint64_t address,
				 struct process *process)
{
	struct variable_search search = { .modules = names->namers->modules, .address = address };
	const char *variable = search.name;
	bool is_futex = type <= LOCK_FUTEX_PI;
	struct lock_name name;

	if (is_futex && process)
		process_visit_mappings(process, search_mapping, &search);
	else if (!is_futex)
		variable = type == LOCK_MMAP ? "mmap_lock"
					     : kallsyms_variable(names->namers->kallsyms, address, &search.offset);

	if (variable && variable[0] && search.offset)
		snprintf(name.text, sizeof(name.text), "%s+0x%" PRIx64, variable, search.offset);
	else if (variable && variable[0])
		snprintf(name.text, sizeof(name.text), "%s", variable);
	else if (is_futex)
		snprintf(name.text, sizeof(name.text), "0x%" PRIx64, address);
	else
		snprintf(name.text, sizeof(name.text), "#%06" PRIx64, tag_of(names, address));
	return name;
}

struct lock_name lock_names_find(struct lock_names *names, enum lock_type type, uint64_t address,
				 struct process *process)
{
	struct lock_key key = { type <= LOCK_FUTEX_PI && process ? process->serial : 0, address };
	const char **known = table_find(&names->by_address, &key);
	struct lock_name name;

	if (known) {
		memcpy(name.text, *known, strlen(*known) + 1);
		return name;
	}

	name = describe(names, type, address, process);
	if (names->by_address.count >= MAX_KEPT_NAMES)
		lock_names_clear(names);
	const char *kept = intern_string(&names->texts, name.text);
	known = kept ? table_insert(&names->by_address, &key, NULL) : NULL;
	if (known)
		*known = kept;
	return name;
}

bool lock_name_is_address(const char *name)
{
	return text_starts_with(name, "0x");
}

int lock_names_place(struct lock_names *names, const struct origin *origin, struct process *process,
		     struct stack_table *stacks, uint32_t *ret_place)
{
	char text[LOCK_NAME_BYTES];

	if (origin->lock_type >= LENGTH(type_names))
		return stack_table_add_marker(stacks, "[lock]", ret_place);
	snprintf(text, sizeof(text), "[%s %s]", type_names[origin->lock_type],
		 lock_names_find(names, origin->lock_type, origin->lock_address, process).text);
	return stack_table_add_marker(stacks, text, ret_place);
}
