#include "alloc/allocators.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "alloc/attachment.h"
#include "alloc/sites.h"
#include "base/clock.h"
#include "target/files.h"

/* While processes end this soon after they were probed, a new one must first live as long. */
#define SHORT_LIFE_NS NS_PER_SECOND

struct probed_file {
	/* NULL if the slot is free. */
	struct attachment *attachment;
	char *path;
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
	/* BPF knows a file by its place here. */
	struct probed_file probed[MAX_PROBED_FILES];
	ARRAY(struct followed) followed;
	struct notes notes;
	bool has_found_any;
	uint64_t short_life_seen_ns;
};

struct visit {
	struct allocators *allocators;
	struct process *process;
	uint64_t checked_ns;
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

static void unprobe(struct allocators *allocators, struct probed_file *probed)
{
	attachment_free(TAKE(probed->attachment), allocators->resolver->io);
	free(probed->path);
	*probed = (struct probed_file){ 0 };
}

void allocators_free(struct allocators *allocators)
{
	if (!allocators)
		return;
	for (size_t i = 0; i < MAX_PROBED_FILES; i++)
		unprobe(allocators, &allocators->probed[i]);
	free(allocators->followed.items);
	notes_release(&allocators->notes);
	free(allocators);
}

static void note(struct allocators *allocators, const char *path, const char *text)
{
	notes_add(&allocators->notes, "--alloc: %s: %s", path, text);
}

/* Returns whether there are any. */
static bool find_sites(struct allocators *allocators, struct object *object, const char *path, struct uprobe_sites *ret)
{
	int err = allocator_sites_find(object, allocators->resolver->settings->live_allocations, ret);

	if (err && err != -ENOENT) {
		allocators->has_found_any = true;
		note(allocators, path,
		     "the allocator's code could not be followed, so it is not probed and its allocations are missing; use --faults");
	}
	return !err;
}

/* Returns whether the probes are in place. */
static bool finish_attaching(struct allocators *allocators, struct probed_file *probed)
{
	int err = attachment_finish(probed->attachment, allocators->resolver->io);

	if (err == -ETIMEDOUT)
		note(allocators, probed->path,
		     "the kernel has not finished probing it, as a process that maps it is stalled; its allocations are missing until then");
	else if (err && err != -ESRCH)
		note(allocators, probed->path,
		     "the kernel refused to probe it, so its allocations are missing; run as root, on a kernel built with CONFIG_UPROBE_EVENTS");
	return !err;
}

/* Takes the descriptor. Returns whether the probes are in place. */
static bool probe(struct allocators *allocators, pid_t pid, const struct opened_file *file, uint64_t inode,
		  const char *path, const struct uprobe_sites *sites)
{
	struct resolver *resolver = allocators->resolver;
	struct probed_file *probed = allocators->probed;

	while (probed < allocators->probed + MAX_PROBED_FILES && probed->attachment)
		probed++;
	if (probed == allocators->probed + MAX_PROBED_FILES) {
		note(allocators, path,
		     "too many processes are probed already, so some are missing; choose a narrower target");
		target_io_close(resolver->io, file->fd);
		return false;
	}

	CLEANUP(free) char *own_path = strdup(path);
	struct attachment *attachment = NULL;
	if (!own_path ||
	    attachment_new(resolver->programs, probed - allocators->probed, file->fd, pid, sites, &attachment)) {
		note(allocators, path, "there was no memory or descriptor to probe it, so its allocations are missing");
		target_io_close(resolver->io, file->fd);
		return false;
	}

	*probed = (struct probed_file){ attachment, TAKE(own_path), pid, inode, clock_monotonic_ns() };
	allocators->has_found_any = true;
	return finish_attaching(allocators, probed);
}

static void prepare_file(struct allocators *allocators, pid_t pid, const char *path)
{
	CLEANUP(object_free) struct object *object = NULL;
	struct uprobe_sites sites;
	struct opened_file file;
	CLEANUP(free) char *absolute = realpath(path, NULL);

	if (!absolute || files_open_blocking("/", absolute, &file))
		return;
	if (!object_open(allocators->resolver->objects, fcntl(file.fd, F_DUPFD_CLOEXEC, 0), path, &object) &&
	    find_sites(allocators, object, path, &sites))
		probe(allocators, pid, &file, file.status.st_ino, path, &sites);
	else
		target_io_close(allocators->resolver->io, file.fd);
}

/* The one that a command is likely to use: ours, or if we are static, that of the distribution. */
static const char *find_libc(void)
{
	static const char *const places[] = { "/lib/x86_64-linux-gnu/libc.so.6",
					      "/lib/aarch64-linux-gnu/libc.so.6",
					      "/lib64/libc.so.6",
					      "/usr/lib/libc.so.6",
					      "/lib/ld-musl-x86_64.so.1",
					      "/lib/ld-musl-aarch64.so.1" };
	void *function = dlsym(RTLD_DEFAULT, "gnu_get_libc_version");
	Dl_info own;

	if (function && dladdr(function, &own))
		return own.dli_fname;
	for (size_t i = 0; i < LENGTH(places); i++)
		if (access(places[i], F_OK) == 0)
			return places[i];
	return "";
}

void allocators_prepare_command(struct allocators *allocators, pid_t pid, const char *program)
{
	const char *preload = getenv("LD_PRELOAD");
	CLEANUP(free) char *preloads = preload ? strdup(preload) : NULL;

	prepare_file(allocators, pid, program);
	prepare_file(allocators, pid, find_libc());
	for (char *rest = preloads, *path; (path = strsep(&rest, ": "));)
		prepare_file(allocators, pid, path);
	/* Whether the command uses any of them shows when it maps them. */
	allocators->has_found_any = false;
}

static bool is_probed(struct allocators *allocators, const struct process *process, const struct mapping *mapping)
{
	for (struct probed_file *probed = allocators->probed; probed < allocators->probed + MAX_PROBED_FILES; probed++)
		if (probed->inode == mapping->file.inode && probed->pid == process->pid)
			return allocators->has_found_any = true;
	return false;
}

static void probe_mapping(struct mapping *mapping, void *context)
{
	struct visit *visit = context;
	struct allocators *allocators = visit->allocators;
	struct resolver *resolver = allocators->resolver;
	struct uprobe_sites sites;
	struct opened_file file;

	if (is_probed(allocators, visit->process, mapping) ||
	    (visit->checked_ns && mapping->from_ns <= visit->checked_ns))
		return;

	const struct module *module = modules_open(resolver->namers.modules, visit->process, mapping);
	if (!module || !module->object)
		return;
	if (object_facts(module->object)->is_go)
		note(allocators, mapping->path,
		     "Go's own heap is not seen, only its calls of the C library; use --faults, or Go's heap profile");

	if (!find_sites(allocators, module->object, mapping->path, &sites) ||
	    files_open_mapping(resolver->io, visit->process, mapping, &file))
		return;
	if (probe(allocators, (pid_t)visit->process->pid, &file, mapping->file.inode, mapping->path, &sites) &&
	    programs_controls(resolver->programs)->start_ns)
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

	struct visit visit = { allocators, process, followed->checked_ns };
	process_visit_mappings(process, note_newest, &newest_ns);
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

	for (struct probed_file *probed = allocators->probed; probed < allocators->probed + MAX_PROBED_FILES;
	     probed++) {
		if (!probed->attachment)
			continue;
		if (!kill((pid_t)probed->pid, 0) || errno != ESRCH) {
			finish_attaching(allocators, probed);
			continue;
		}
		if (clock_monotonic_ns() - probed->since_ns < SHORT_LIFE_NS)
			allocators->short_life_seen_ns = clock_monotonic_ns();
		unprobe(allocators, probed);
	}
}

void allocators_take_notes(struct allocators *allocators, struct notes *into)
{
	if (!allocators->has_found_any && allocators->followed.count)
		note(allocators, "malloc",
		     "no file of the target has this symbol; build it unstripped, or use --faults");
	notes_move(into, &allocators->notes);
}
