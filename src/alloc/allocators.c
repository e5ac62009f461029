#include "alloc/allocators.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "kernel/uprobes.h"
#include "target/files.h"

#define MAX_PROBED_FILES 256
/* While processes end this soon after they were probed, a new one must first live as long. */
#define SHORT_LIFE_NS NS_PER_SECOND

static const struct {
	const char *name;
	enum allocator_call call;
	/* Elsewhere new and delete call malloc and free. A return probe would stop an exception from passing. */
	bool is_jemalloc_only;
} functions[] = {
	{ "malloc", CALL_MALLOC, false },
	{ "calloc", CALL_CALLOC, false },
	{ "realloc", CALL_REALLOC, false },
	{ "posix_memalign", CALL_POSIX_MEMALIGN, false },
	{ "aligned_alloc", CALL_MEMALIGN, false },
	{ "memalign", CALL_MEMALIGN, false },
	{ "valloc", CALL_MALLOC, false },
	{ "pvalloc", CALL_MALLOC, false },
	{ "mmap", CALL_MMAP, false },
	{ "free", CALL_FREE, false },
	{ "munmap", CALL_FREE, false },
	{ "mallocx", CALL_MALLOC, true },
	{ "rallocx", CALL_REALLOC, true },
	{ "dallocx", CALL_FREE, true },
	{ "sdallocx", CALL_FREE, true },
	{ "_Znwm", CALL_MALLOC, true },
	{ "_Znam", CALL_MALLOC, true },
	{ "_ZnwmRKSt9nothrow_t", CALL_MALLOC, true },
	{ "_ZnamRKSt9nothrow_t", CALL_MALLOC, true },
	{ "_ZnwmSt11align_val_t", CALL_MALLOC, true },
	{ "_ZnamSt11align_val_t", CALL_MALLOC, true },
	{ "_ZdlPv", CALL_FREE, true },
	{ "_ZdaPv", CALL_FREE, true },
	{ "_ZdlPvm", CALL_FREE, true },
	{ "_ZdaPvm", CALL_FREE, true },
	{ "_ZdlPvSt11align_val_t", CALL_FREE, true },
	{ "_ZdaPvSt11align_val_t", CALL_FREE, true },
	{ "_ZdlPvmSt11align_val_t", CALL_FREE, true },
	{ "_ZdaPvmSt11align_val_t", CALL_FREE, true },
};

struct probed_file {
	struct uprobes *uprobes;
	uint32_t pid;
	uint64_t inode;
	uint64_t since_ns;
};

struct followed {
	uint32_t pid;
	uint64_t serial;
	/* The mappings up to this time have been looked at. */
	uint64_t checked_ns;
};

struct allocators {
	struct resolver *resolver;
	ARRAY(struct probed_file) probed;
	ARRAY(struct followed) followed;
	struct notes notes;
	bool has_found_any;
	uint64_t short_life_seen_ns;
};

struct visit {
	struct allocators *allocators;
	struct process *process;
	uint64_t checked_ns;
	bool is_go;
};

int allocators_new(struct resolver *resolver, struct allocators **ret)
{
	struct allocators *allocators = calloc(1, sizeof(*allocators));
	if (!allocators)
		return -ENOMEM;

	allocators->resolver = resolver;
	*ret = allocators;
	return 0;
}

void allocators_free(struct allocators *allocators)
{
	if (!allocators)
		return;
	ARRAY_FOREACH(probed, allocators->probed)
		uprobes_free(probed->uprobes);
	free(allocators->probed.items);
	free(allocators->followed.items);
	notes_release(&allocators->notes);
	free(allocators);
}

static void note(struct allocators *allocators, const char *path, const char *text)
{
	notes_add(&allocators->notes, "--alloc: %s: %s", path, text);
}

/* Go moves its stacks, and dies on finding a return probe's address in one. Without return programs nested calls cannot
 * be told apart, so only those that the C library never makes of itself are probed. */
static size_t find_sites(const struct allocators *allocators, struct object *object, bool is_in_go,
			 struct uprobe_site *sites)
{
	bool is_live = allocators->resolver->settings->live_allocations;
	struct object_symbol symbol;
	size_t count = 0;

	if (object_facts(object)->is_go || !object_facts(object)->is_64_bit || (is_in_go && is_live) ||
	    object_find_symbol(object, "malloc", &symbol) || text_starts_with(object_facts(object)->soname, "ld-linux"))
		return 0;

	bool is_jemalloc = !object_find_symbol(object, "mallocx", &symbol);
	for (size_t i = 0; i < LENGTH(functions); i++) {
		enum allocator_call call = functions[i].call;
		if ((functions[i].is_jemalloc_only && !is_jemalloc) || (call == CALL_FREE && !is_live) ||
		    (is_in_go && (call == CALL_MMAP || call == CALL_REALLOC)) ||
		    object_find_symbol(object, functions[i].name, &symbol) || !symbol.offset)
			continue;

		size_t same = 0;
		while (same < count && sites[same].offset != symbol.offset)
			same++;
		if (same == count)
			sites[count++] = (struct uprobe_site){
				symbol.offset, call | (call == CALL_FREE || is_in_go ? 0 : CALL_HAS_RETURN_PROBE)
			};
	}
	return count;
}

static void probe(struct allocators *allocators, struct probed_file probed, int fd, const char *path,
		  const struct uprobe_site *sites, size_t count)
{
	int err = allocators->probed.count < MAX_PROBED_FILES ? ARRAY_RESERVE(allocators->probed, 1) : -E2BIG;

	if (!err)
		err = uprobes_new(allocators->resolver->programs, fd, (pid_t)probed.pid, sites, count, &probed.uprobes);
	if (!err) {
		probed.since_ns = clock_monotonic_ns();
		allocators->probed.items[allocators->probed.count++] = probed;
		allocators->has_found_any = true;
	} else if (err == -E2BIG) {
		note(allocators, path,
		     "too many processes are probed already, so some are missing; choose a narrower target");
	} else if (err != -ESRCH) {
		note(allocators, path,
		     "the kernel refused to probe it, so its allocations are missing; run as root, on a kernel built with CONFIG_UPROBE_EVENTS");
	}
}

/* Returns whether the file is Go. */
static bool prepare_file(struct allocators *allocators, pid_t pid, const char *path, bool is_in_go)
{
	CLEANUP(object_free) struct object *object = NULL;
	struct uprobe_site sites[LENGTH(functions)];
	struct opened_file file;
	CLEANUP(free) char *absolute = realpath(path, NULL);

	if (!absolute || files_open_blocking("/", absolute, &file))
		return false;

	CLEANUP(close) int fd = file.fd;
	if (object_open(allocators->resolver->objects, fcntl(fd, F_DUPFD_CLOEXEC, 0), path, &object))
		return false;

	size_t count = find_sites(allocators, object, is_in_go, sites);
	if (count)
		probe(allocators, (struct probed_file){ .pid = pid, .inode = file.status.st_ino }, fd, path, sites,
		      count);
	return object_facts(object)->is_go;
}

void allocators_prepare_command(struct allocators *allocators, pid_t pid, const char *program)
{
	const char *preload = getenv("LD_PRELOAD");
	CLEANUP(free) char *preloads = preload ? strdup(preload) : NULL;
	bool is_go = prepare_file(allocators, pid, program, false);
	Dl_info own_libc;

	if (dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &own_libc))
		prepare_file(allocators, pid, own_libc.dli_fname, is_go);
	for (char *rest = preloads, *path; (path = strsep(&rest, ": "));)
		prepare_file(allocators, pid, path, is_go);
	/* Whether the command uses any of them shows when it maps them. */
	allocators->has_found_any = false;
}

static bool is_probed(struct allocators *allocators, const struct process *process, const struct mapping *mapping)
{
	ARRAY_FOREACH(probed, allocators->probed)
		if (probed->inode == mapping->file.inode && probed->pid == process->pid)
			return allocators->has_found_any = true;
	return false;
}

static void look_for_go(struct mapping *mapping, void *context)
{
	struct visit *visit = context;
	const struct module *module =
		modules_open(visit->allocators->resolver->namers.modules, visit->process, mapping);

	visit->is_go |= module && module->object && object_facts(module->object)->is_go;
}

static void probe_mapping(struct mapping *mapping, void *context)
{
	struct visit *visit = context;
	struct allocators *allocators = visit->allocators;
	struct resolver *resolver = allocators->resolver;
	struct uprobe_site sites[LENGTH(functions)];
	struct opened_file file;

	if (is_probed(allocators, visit->process, mapping) ||
	    (visit->checked_ns && mapping->from_ns <= visit->checked_ns))
		return;

	const struct module *module = modules_open(resolver->namers.modules, visit->process, mapping);
	if (module && module->object && object_facts(module->object)->is_go)
		note(allocators, mapping->path,
		     "Go's own heap is not seen, and of its C calls only malloc's; use --faults, or Go's heap profile");

	size_t count = module && module->object ? find_sites(allocators, module->object, visit->is_go, sites) : 0;
	if (!count || files_open_mapping(resolver->io, visit->process, mapping, &file))
		return;
	probe(allocators, (struct probed_file){ .pid = visit->process->pid, .inode = mapping->file.inode }, file.fd,
	      mapping->path, sites, count);
	target_io_close(resolver->io, file.fd);
	if (programs_controls(resolver->programs)->start_ns)
		note(allocators, mapping->path,
		     "it was probed only after a process had mapped it, so the first allocations are missing; attach with -p to a process that is waiting");
}

static void note_newest(struct mapping *mapping, void *newest_ns)
{
	*(uint64_t *)newest_ns = MAX(*(uint64_t *)newest_ns, mapping->from_ns);
}

/* Returns whether the process is still there. */
static bool check(struct allocators *allocators, struct followed *followed)
{
	struct process *process = processes_find(allocators->resolver->processes, followed->pid, FOREVER - 1);
	uint64_t newest_ns = 1;

	if (!process)
		return false;

	uint64_t now_ns = clock_monotonic_ns();
	if (!followed->serial && now_ns - allocators->short_life_seen_ns < SHORT_LIFE_NS &&
	    now_ns - process->from_ns < SHORT_LIFE_NS) {
		note(allocators, "short-lived processes",
		     "those that end within a second are not probed; give one of them as the command");
		return true;
	}
	if (TAKE_OR(followed->serial, process->serial) != process->serial)
		followed->checked_ns = 0;

	struct visit visit = { allocators, process, followed->checked_ns, false };
	process_visit_mappings(process, note_newest, &newest_ns);
	if (newest_ns > followed->checked_ns)
		process_visit_mappings(process, look_for_go, &visit);
	process_visit_mappings(process, probe_mapping, &visit);
	followed->checked_ns = newest_ns;
	return true;
}

void allocators_follow(struct allocators *allocators, uint32_t pid)
{
	ARRAY_FOREACH(followed, allocators->followed)
		if (followed->pid == pid)
			return;

	if (!ARRAY_PUSH(allocators->followed, (struct followed){ .pid = pid }))
		check(allocators, &allocators->followed.items[allocators->followed.count - 1]);
}

void allocators_refresh(struct allocators *allocators)
{
	size_t kept = 0;

	ARRAY_FOREACH(followed, allocators->followed)
		if (check(allocators, followed))
			allocators->followed.items[kept++] = *followed;
	allocators->followed.count = kept;

	kept = 0;
	ARRAY_FOREACH(probed, allocators->probed) {
		if (!kill((pid_t)probed->pid, 0) || errno != ESRCH) {
			allocators->probed.items[kept++] = *probed;
			continue;
		}
		if (clock_monotonic_ns() - probed->since_ns < SHORT_LIFE_NS)
			allocators->short_life_seen_ns = clock_monotonic_ns();
		uprobes_free(probed->uprobes);
	}
	allocators->probed.count = kept;
}

void allocators_take_notes(struct allocators *allocators, struct notes *into)
{
	if (!allocators->has_found_any && allocators->followed.count)
		note(allocators, "malloc",
		     "no file of the target has this symbol; build it unstripped, or use --faults");
	notes_move(into, &allocators->notes);
}
