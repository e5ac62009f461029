#include "account/locks.h"

#include <inttypes.h>
#include <string.h>

#define LOCK_NAME_BYTES 320
#define VARIABLE_BYTES 256
#define SYNCHRONISING_PLACES 8
#define TAG_MASK 0xffffff

struct lock_key {
	uint64_t process_serial;
	uint64_t address;
};

struct lock_names {
	struct table by_address;
	struct intern texts;
};

struct variable_search {
	const struct resolver *resolver;
	uint64_t address;
	uint64_t offset;
	char name[VARIABLE_BYTES];
};

static const char *const type_names[] = {
	[LOCK_FUTEX] = "futex",       [LOCK_FUTEX_BITSET] = "futex", [LOCK_FUTEX_PI] = "futex",
	[LOCK_SPIN] = "spinlock",     [LOCK_MUTEX] = "mutex",        [LOCK_RWSEM] = "rwsem",
	[LOCK_RT_MUTEX] = "rt_mutex", [LOCK_MMAP] = "rwsem",         [LOCK_SEMAPHORE] = "semaphore",
};

/* Looked for in function names from the leaf outwards; the first that is found decides. */
static const struct {
	const char *part;
	bool is_contention;
} waiting_functions[] = {
	{ "cond_", false },       { "cnd_", false },       { "Condvar", false }, { "condition_variable", false },
	{ "sem_", false },        { "join", false },       { "barrier", false }, { "::park", false },
	{ "notesleep", false },   { "notetsleep", false }, { "mutex", true },    { "Mutex", true },
	{ "mtx_", true },         { "rwlock", true },      { "RwLock", true },   { "_lock_wait", true },
	{ "runtime.lock", true },
};

void lock_names_free(struct lock_names *names)
{
	if (!names)
		return;
	table_release(&names->by_address);
	intern_release(&names->texts);
	free(names);
}

/* Only code is in the history, but a file's data is moved by as much as its code. */
static void search_mapping(struct mapping *mapping, void *context)
{
	struct variable_search *search = context;
	const struct module *module = modules_find(search->resolver->namers.modules, mapping->module_id);
	uint64_t bias = 0;

	if (search->name[0] || !module || !module->object ||
	    !object_load_bias(module->object, mapping->offset, mapping->start, mapping->end, &bias))
		return;
	if (object_find_variable(module->object, search->address - bias, search->name, &search->offset))
		search->name[0] = '\0';
}

/* Tells kernel locks apart without giving their addresses away. */
static uint64_t tag_of(const struct resolver *resolver, uint64_t address)
{
	uint64_t salted[] = { resolver->secret, address };
	return hash_bytes(salted, sizeof(salted)) & TAG_MASK;
}

static void describe(struct resolver *resolver, const struct origin *origin, struct process *process, char *text)
{
	struct variable_search search = { .resolver = resolver, .address = origin->lock_address };
	const char *type = type_names[origin->lock_type], *variable = search.name;
	bool is_futex = origin->lock_type <= LOCK_FUTEX_PI;

	if (is_futex && process)
		process_visit_mappings(process, search_mapping, &search);
	else if (!is_futex)
		variable = origin->lock_type == LOCK_MMAP
				   ? "mmap_lock"
				   : kallsyms_variable(resolver->namers.kallsyms, search.address, &search.offset);

	if (variable && variable[0] && search.offset)
		snprintf(text, LOCK_NAME_BYTES, "[%s %s+0x%" PRIx64 "]", type, variable, search.offset);
	else if (variable && variable[0])
		snprintf(text, LOCK_NAME_BYTES, "[%s %s]", type, variable);
	else if (is_futex)
		snprintf(text, LOCK_NAME_BYTES, "[%s 0x%" PRIx64 "]", type, search.address);
	else
		snprintf(text, LOCK_NAME_BYTES, "[%s #%06" PRIx64 "]", type, tag_of(resolver, search.address));
}

const char *lock_name(struct lock_names **names, struct resolver *resolver, const struct stack_record *record)
{
	static const char unknown[] = "[lock]";
	const struct origin *origin = &record->origin;

	if (origin->lock_type == LOCK_NONE || origin->lock_type >= LENGTH(type_names))
		return NULL;
	if (!*names) {
		*names = calloc(1, sizeof(**names));
		if (!*names)
			return unknown;
		(*names)->by_address = TABLE_OF(struct lock_key, const char *);
	}

	struct process *process = origin->lock_type <= LOCK_FUTEX_PI ? resolver_process(resolver, record) : NULL;
	struct lock_key key = { process ? process->serial : 0, origin->lock_address };
	const char **name = table_insert(&(*names)->by_address, &key, NULL);
	if (name && !*name) {
		char text[LOCK_NAME_BYTES];
		describe(resolver, origin, process, text);
		*name = intern_string(&(*names)->texts, text);
	}
	return name && *name ? *name : unknown;
}

bool lock_is_contention(const struct stack_table *stacks, uint32_t user_stack, enum lock_type type)
{
	struct stack places = stack_table_get(stacks, user_stack);

	for (size_t i = 0; type <= LOCK_FUTEX_BITSET && i < MIN(places.depth, SYNCHRONISING_PLACES); i++) {
		struct stack names = stack_table_place_names(stacks, places.frames[i]);
		for (size_t inner = names.depth; inner-- > 0;) {
			const char *name = profile_frame(stacks->names, names.frames[inner]).name;
			for (size_t known = 0; known < LENGTH(waiting_functions); known++)
				if (strstr(name, waiting_functions[known].part))
					return waiting_functions[known].is_contention;
		}
	}
	/* glibc takes its locks with the plain call, and does its other waiting with the bitset one. */
	return type != LOCK_FUTEX_BITSET;
}
