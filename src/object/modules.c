#include "object/modules.h"

#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "object/parsers.h"
#include "target/files.h"

#define RETRY_NS NS_PER_SECOND
#define LAST_32_BIT_ADDRESS UINT32_MAX

/* What makes two opened files the same code. A file that could not be opened is known by its hint alone. */
struct identity {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t modified_ns;
	uint64_t name_hash;
	/* For a member of an archive, the offset of its code. */
	uint64_t member_offset;
};

/* All that a mapping tells of its file. */
struct alias {
	struct file_hint hint;
	uint64_t path_hash;
};

struct modules {
	struct objects *objects;
	struct target_io *io;
	const char *const *debug_directories;
	size_t directory_count;
	/* ID to struct module *, and struct identity or struct alias to ID. */
	struct table by_id;
	struct table by_identity;
	struct table by_alias;
	uint64_t last_id;
	pthread_cond_t has_opened;
};

struct debug_search {
	struct modules *modules;
	const struct module *module;
};

int modules_new(struct objects *objects, struct target_io *io, const char *const *debug_directories,
		size_t directory_count, struct modules **ret)
{
	struct modules *modules = malloc(sizeof(*modules));
	if (!modules)
		return -ENOMEM;

	*modules = (struct modules){
		.objects = objects,
		.io = io,
		.has_opened = PTHREAD_COND_INITIALIZER,
		.debug_directories = debug_directories,
		.directory_count = directory_count,
		.by_id = TABLE_OF(uint64_t, struct module *),
		.by_identity = TABLE_OF(struct identity, uint64_t),
		.by_alias = TABLE_OF(struct alias, uint64_t),
	};
	*ret = modules;
	return 0;
}

static void module_free(struct module *module)
{
	object_free(module->object);
	free(module->path);
	free(module);
}

void modules_free(struct modules *modules)
{
	if (!modules)
		return;
	TABLE_FOREACH(struct module *, module, &modules->by_id)
		module_free(*module);
	table_release(&modules->by_id);
	table_release(&modules->by_identity);
	table_release(&modules->by_alias);
	free(modules);
}

struct module *modules_find(const struct modules *modules, uint64_t id)
{
	struct module **module = table_find(&modules->by_id, &id);
	return module ? *module : NULL;
}

struct module *modules_use(const struct modules *modules, uint64_t id)
{
	struct module *module = modules_find(modules, id);
	uint64_t now_ns = turn_now_ns(target_io_turn(modules->io));

	if (module && __atomic_load_n(&module->used_ns, __ATOMIC_RELAXED) != now_ns)
		__atomic_store_n(&module->used_ns, now_ns, __ATOMIC_RELAXED);
	return module;
}

/* Another thread may be half way through opening it. */
static struct module *use_when_open(struct modules *modules, uint64_t id)
{
	struct module *module = modules_use(modules, id);

	while (module && module->is_opening)
		turn_wait(target_io_turn(modules->io), &modules->has_opened, RETRY_NS);
	return module;
}

size_t modules_count(const struct modules *modules)
{
	return modules->by_id.count;
}

static struct module *find_or_add(struct modules *modules, struct identity identity, const char *path)
{
	const char *name = text_base_name(path);
	identity.name_hash = hash_bytes(name, strlen(name));

	uint64_t *id = table_insert(&modules->by_identity, &identity, NULL);
	if (!id || modules_find(modules, *id))
		return id ? use_when_open(modules, *id) : NULL;

	struct module *module = calloc(1, sizeof(*module));
	if (!module)
		return NULL;
	module->id = *id = ++modules->last_id;
	module->used_ns = turn_now_ns(target_io_turn(modules->io));
	module->path = strdup(path);

	struct module **slot = module->path ? table_insert(&modules->by_id, &module->id, NULL) : NULL;
	if (!slot) {
		module_free(module);
		return NULL;
	}
	return *slot = module;
}

/* Directory 0 is the target's own /usr/lib/debug, 1 the host's, and the rest are those of --debug-dir. */
static int open_debug_file(const char *path, size_t directory, void *context)
{
	static const char standard[] = "/usr/lib/debug";
	const struct debug_search *search = context;
	struct modules *modules = search->modules;
	const struct module *module = search->module;
	struct opened_file file;
	int err;

	if (directory == 0) {
		CLEANUP(free) char *absolute = NULL;
		if (asprintf(&absolute, "%s/%s", path[0] == '/' ? "" : standard, path) < 0)
			return -ENOMEM;
		err = files_open_in_root(modules->io, &module->user,
					 &(struct mapping){ .file = module->hint, .path = module->path }, absolute,
					 &file);
	} else {
		err = files_open_beneath(modules->io,
					 directory == 1 ? standard : modules->debug_directories[directory - 2], path,
					 &file);
	}
	if (err)
		return err;

	/* The path came from the helper, which must not be able to have us open just any file for it. */
	if (files_is_elf(modules->io, &file))
		return file.fd;
	target_io_close(modules->io, file.fd);
	return -ENOEXEC;
}

static struct debug_opener opener_of(struct debug_search *search)
{
	return (struct debug_opener){ open_debug_file, search->modules->directory_count + 2, search };
}

int modules_lookup(struct modules *modules, struct module *module, const uint64_t *offsets, size_t count,
		   struct places *places)
{
	struct debug_search search = { modules, module };
	struct debug_opener opener = opener_of(&search);

	int err = object_lookup_own(module->object, offsets, count, places);
	/* If the file passes to another parser meanwhile, that one wants the same files again. */
	for (int i = 0; !err && i < MAX_PARSERS && object_attach_split(module->object, module->path, &opener); i++) {
		places_release(places);
		err = object_lookup_own(module->object, offsets, count, places);
	}
	/* Another thread may have given the file up meanwhile, and then nothing tells whether it was overwritten. */
	return err ?: object_failure(module->object);
}

static void note_user(struct module *module, const struct process *process, const struct mapping *mapping)
{
	module->user = (struct process){ .pid = process->pid, .tid = process->tid };
	memcpy(module->user.ancestors, process->ancestors, sizeof(process->ancestors));
	module->hint = mapping->file;
}

/* A shortage or a stall may pass; a file that is gone or damaged stays so. */
static bool may_pass(int err)
{
	return err == -ETIMEDOUT || err == -EMFILE || err == -ENFILE || err == -ENOMEM || err == -ECHILD;
}

static void read_file(struct modules *modules, const struct process *process, const struct mapping *mapping,
		      struct module *module, int fd, uint64_t member_offset)
{
	struct debug_search search = { modules, module };
	struct debug_opener opener = opener_of(&search);

	note_user(module, process, mapping);
	module->is_opening = true;
	module->error = object_open_member(modules->objects, fd, member_offset, module->path, &module->object);
	if (!module->error)
		object_attach_debug(module->object, module->path, &opener);
	module->is_opening = false;
	turn_announce(target_io_turn(modules->io), &modules->has_opened);
	/* A file that hung the helper would do so again, at the cost of a deadline each time. */
	module->retry_ns = may_pass(module->error) && module->error != -ETIMEDOUT ? clock_monotonic_ns() + RETRY_NS : 0;
}

static bool is_due(const struct module *module)
{
	return module->retry_ns && clock_monotonic_ns() >= module->retry_ns;
}

static struct module *open_vdso(struct modules *modules, const struct process *process, const struct mapping *mapping)
{
	bool is_32_bit = mapping->end <= LAST_32_BIT_ADDRESS;
	struct module *module = find_or_add(modules, (struct identity){ .size = is_32_bit }, mapping->path);

	if (module && !module->object && (!module->error || is_due(module))) {
		int fd = is_32_bit ? -EOPNOTSUPP : files_open_vdso();
		module->error = fd;
		if (fd >= 0)
			read_file(modules, process, mapping, module, fd, 0);
	}
	return module;
}

static struct module *open_file(struct modules *modules, const struct process *process, const struct mapping *mapping,
				uint64_t member_offset)
{
	struct opened_file file;
	struct module *module;

	int err = files_open_mapping(modules->io, process, mapping, &file);
	if (err) {
		module = find_or_add(modules,
				     (struct identity){ .device = mapping->file.device, .inode = mapping->file.inode },
				     mapping->path);
		if (module) {
			module->error = err;
			module->retry_ns = may_pass(err) ? clock_monotonic_ns() + RETRY_NS : 0;
		}
		return module;
	}

	struct identity identity = { file.status.st_dev,
				     file.status.st_ino,
				     file.status.st_size,
				     clock_from_timespec(file.status.st_mtim),
				     0,
				     member_offset };
	module = find_or_add(modules, identity, mapping->path);
	if (module && !module->object && (!module->error || is_due(module))) {
		module->file = file;
		read_file(modules, process, mapping, module, file.fd, member_offset);
	} else {
		target_io_close(modules->io, file.fd);
	}
	return module;
}

/* An object that was given up has closed its descriptor, whose number may be another file's by now. */
static bool holds_file(const struct module *module)
{
	return module->object && !object_failure(module->object);
}

/* Most new processes map files that are open already, and to open one again takes two trips to a worker. */
static struct module *find_or_open_file(struct modules *modules, const struct process *process,
					const struct mapping *mapping)
{
	struct alias alias = { mapping->file, hash_bytes(mapping->path, strlen(mapping->path)) };
	uint64_t *id = table_find(&modules->by_alias, &alias);
	struct module *module = id ? use_when_open(modules, *id) : NULL;

	if (module && holds_file(module) && !module->retry_ns && files_is_mapped(modules->io, &module->file, mapping)) {
		note_user(module, process, mapping);
		return module;
	}

	module = open_file(modules, process, mapping, 0);
	/* Each library in an archive is a module of its own. */
	if (module && module->error == -EISDIR && mapping->offset)
		return open_file(modules, process, mapping, mapping->offset);
	id = module && module->object ? table_insert(&modules->by_alias, &alias, NULL) : NULL;
	if (id)
		*id = module->id;
	return module;
}

bool modules_notice_overwrite(struct modules *modules, struct module *module)
{
	if (!holds_file(module) || module->path[0] != '/' || !files_is_overwritten(modules->io, &module->file))
		return false;
	module->retry_ns = clock_monotonic_ns();
	return true;
}

struct module *modules_open(struct modules *modules, const struct process *process, struct mapping *mapping)
{
	if (!mapping->path[0])
		return NULL;

	struct module *module = use_when_open(modules, mapping->module_id);
	if (!module || is_due(module))
		module = mapping->path[0] == '/' ? find_or_open_file(modules, process, mapping)
						 : open_vdso(modules, process, mapping);
	if (module)
		mapping->module_id = module->id;
	return module;
}

struct module *modules_opened(const struct modules *modules, const struct mapping *mapping)
{
	struct module *module = modules_use(modules, mapping->module_id);

	return module && !module->is_opening && !is_due(module) ? module : NULL;
}

static void mark_mapping(struct mapping *mapping, void *context)
{
	struct module *module = modules_find(context, mapping->module_id);

	if (module)
		module->is_mapped = true;
}

/* A process that has ended is kept only while its samples may still come. */
static void mark_process(struct process *process, void *context)
{
	process_visit_mappings(process, mark_mapping, context);
}

struct sweep {
	uint64_t idle_ns;
	uint64_t held_ns;
};

static bool sweep_module(UNUSED const void *key, void *value, void *context)
{
	const struct sweep *sweep = context;
	struct module *module = *(struct module **)value;
	bool is_wanted = module->is_mapped && module->used_ns >= sweep->idle_ns;

	module->is_mapped = false;
	if (is_wanted || module->used_ns >= sweep->held_ns)
		return false;
	module_free(module);
	return true;
}

static bool has_no_module(UNUSED const void *key, void *id, void *modules)
{
	return !modules_find(modules, *(uint64_t *)id);
}

static void remove_modules(struct modules *modules, struct sweep sweep)
{
	table_remove_if(&modules->by_id, sweep_module, &sweep);
	table_remove_if(&modules->by_identity, has_no_module, modules);
	table_remove_if(&modules->by_alias, has_no_module, modules);
}

void modules_sweep(struct modules *modules, struct processes *processes, uint64_t idle_ns, uint64_t held_ns)
{
	processes_visit(processes, mark_process, modules);
	remove_modules(modules, (struct sweep){ idle_ns, held_ns });
}

static int compare_times(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

void modules_trim(struct modules *modules, size_t max_count, uint64_t held_ns)
{
	size_t count = 0;
	CLEANUP(free)
	uint64_t *times = modules_count(modules) > max_count ? calloc(modules_count(modules), sizeof(*times)) : NULL;

	if (!times)
		return;
	TABLE_FOREACH(struct module *, module, &modules->by_id)
		times[count++] = (*module)->used_ns;
	qsort(times, count, sizeof(*times), compare_times);
	remove_modules(modules, (struct sweep){ .held_ns = MIN(held_ns, times[count - max_count - 1] + 1) });
}
