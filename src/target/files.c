#include "target/files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/units.h"
#include "target/maps.h"

#define PROC_PATH_BYTES 96
#define MAX_LISTING_BYTES (256 * KIB)
#define MAX_ROOTS 6
#define OWN_ROOTS 2
/* The two clocks are not read at the same instant. */
#define CLOCK_SLACK_NS NS_PER_MS

struct open_job {
	/* The process, a thread of it, and its ancestors; 0 where there is none. */
	uint32_t pids[MAX_ROOTS - 1];
	struct mapping mapping;
	/* With mapping_path, for a job that opens another file than the mapped one. */
	struct file_hint mapped_file;
	struct opened_file result;
	char directory[PATH_MAX];
	char mapping_path[PATH_MAX];
	char path[PATH_MAX];
};

static bool is_local(int fd)
{
	struct statfs filesystem;

	return !fstatfs(fd, &filesystem) && (filesystem.f_type == EXT4_SUPER_MAGIC ||
					     filesystem.f_type == TMPFS_MAGIC || filesystem.f_type == XFS_SUPER_MAGIC);
}

/* Opening a FIFO blocks and opening a device can do anything, so the file is looked at before it is opened. */
static int open_if_regular(int path_fd, struct opened_file *ret)
{
	CLEANUP(close) int located = path_fd;
	char link[PROC_PATH_BYTES];
	struct stat status;

	if (located < 0 || fstat(located, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -ENOEXEC;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", located);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return -errno;
	*ret = (struct opened_file){ fd, status, is_local(fd) };
	return 0;
}

int files_open_blocking(const char *root, const char *path, struct opened_file *ret)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	CLEANUP(close) int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root_fd < 0)
		return -errno;
	return open_if_regular((int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how)), ret);
}

static int open_in_root_of(uint32_t pid, const char *path, struct opened_file *ret)
{
	char root[PROC_PATH_BYTES];

	snprintf(root, sizeof(root), "/proc/%" PRIu32 "/root", pid);
	return pid ? files_open_blocking(root, path, ret) : -ENOENT;
}

static bool has_same_numbers(const struct opened_file *file, const struct file_hint *hint)
{
	return file->status.st_dev == hint->device && file->status.st_ino == hint->inode;
}

static bool has_hinted_inode(const struct opened_file *file, const struct file_hint *hint)
{
	struct statfs filesystem;
	long generation = 0;

	/* overlayfs may put the number of the layer in an inode's high bits. */
	if (!has_same_numbers(file, hint))
		return (uint32_t)file->status.st_ino == (uint32_t)hint->inode && !fstatfs(file->fd, &filesystem) &&
		       (filesystem.f_type == OVERLAYFS_SUPER_MAGIC || filesystem.f_type == BTRFS_SUPER_MAGIC);

	/* A new file often gets the inode of the one that was just deleted. */
	return !hint->generation || ioctl(file->fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)hint->generation;
}

static bool is_unchanged_since(const struct opened_file *file, uint64_t monotonic_ns)
{
	uint64_t wall_ns = clock_wall_ns() - (clock_monotonic_ns() - monotonic_ns) + CLOCK_SLACK_NS;
	uint64_t changed_ns = clock_from_timespec(file->status.st_ctim);

	/* A change in the future is a clock that is wrong, and says nothing. */
	return changed_ns <= wall_ns || changed_ns > clock_wall_ns();
}

/* A file found through a live mapping is the right one even if its links or mode have changed since. */
static int keep_if_mapped(struct open_job *job, int err, bool is_by_path)
{
	if (err)
		return err;
	if (has_hinted_inode(&job->result, &job->mapping.file) &&
	    (!is_by_path || is_unchanged_since(&job->result, job->mapping.seen_ns)))
		return 0;
	close(TAKE_FD(job->result.fd));
	return -ENOENT;
}

static int open_map_file(struct open_job *job, uint32_t pid, const struct mapping *range)
{
	char path[PROC_PATH_BYTES];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, pid, range->start, range->end);
	return keep_if_mapped(job, open_if_regular(open(path, O_PATH | O_CLOEXEC), &job->result), false);
}

/* map_files knows a mapping only by its present bounds, which mprotect() moves. */
static int open_moved_map_file(struct open_job *job, uint32_t pid)
{
	CLEANUP(maps_listing_release) struct maps_listing now = { 0 };
	int err = pid ? maps_read_blocking(pid, MAX_LISTING_BYTES, &now) : -ENOENT;

	if (err)
		return err;
	err = -ENOENT;
	ARRAY_FOREACH(mapping, now.mappings)
		if (err && mapping->file.inode == job->mapping.file.inode && strcmp(mapping->path, job->path) == 0)
			err = open_map_file(job, pid, mapping);
	return err;
}

static int run_open_mapping(void *data)
{
	struct open_job *job = data;
	int first_err = open_map_file(job, job->pids[0], &job->mapping);

	if (!first_err || (job->pids[1] && !open_map_file(job, job->pids[1], &job->mapping)))
		return 0;
	for (size_t i = 0; i < LENGTH(job->pids); i++)
		if (!keep_if_mapped(job, open_in_root_of(job->pids[i], job->path, &job->result), true))
			return 0;
	if (!keep_if_mapped(job, files_open_blocking("/", job->path, &job->result), true))
		return 0;
	for (size_t i = 0; i < LENGTH(job->pids); i++)
		if (!open_moved_map_file(job, job->pids[i]))
			return 0;
	return first_err == -ESRCH ? -ENOENT : first_err;
}

static bool shows_mapped_file(struct open_job *job, const char *root)
{
	if (files_open_blocking(root, job->mapping_path, &job->result))
		return false;

	bool is_same = has_hinted_inode(&job->result, &job->mapped_file);
	close(TAKE_FD(job->result.fd));
	return is_same;
}

/* A process that has ended has no root. Its ancestor's, or ours, stands in if the mapped file is in its place there. */
static int run_open_in_root(void *data)
{
	struct open_job *job = data;

	for (size_t i = 0; i < MAX_ROOTS; i++) {
		char root[PROC_PATH_BYTES] = "/";
		if (i < LENGTH(job->pids))
			snprintf(root, sizeof(root), "/proc/%" PRIu32 "/root", job->pids[i]);
		if (i >= OWN_ROOTS && !shows_mapped_file(job, root))
			continue;

		int err = files_open_blocking(root, job->path, &job->result);
		if (!err || !access(root, F_OK))
			return err;
	}
	return -ENOENT;
}

static int run_open_beneath(void *data)
{
	struct open_job *job = data;
	char path[2 * PATH_MAX];

	/* Our own directories are trusted, and build-ID links in them often point elsewhere. */
	if (strstr(job->path, "../"))
		return files_open_blocking(job->directory, job->path, &job->result);
	snprintf(path, sizeof(path), "%s/%s", job->directory, job->path);
	return open_if_regular(open(path, O_PATH | O_CLOEXEC), &job->result);
}

static void abandon_job(void *data)
{
	struct open_job *job = data;

	if (job->result.fd >= 0)
		close(job->result.fd);
	free(job);
}

static struct open_job *job_new(const struct process *process, const char *path)
{
	struct open_job *job = malloc(sizeof(*job));
	if (!job)
		return NULL;

	memset(job, 0, offsetof(struct open_job, directory));
	job->result.fd = -1;
	snprintf(job->path, sizeof(job->path), "%s", path);
	if (process) {
		job->pids[0] = process->pid;
		job->pids[1] = process->tid == process->pid ? 0 : process->tid;
		memcpy(job->pids + 2, process->ancestors, sizeof(process->ancestors));
	}
	return job;
}

static int run_job(struct target_io *io, struct open_job *job, int (*run)(void *), struct opened_file *ret)
{
	if (!job)
		return -ENOMEM;

	/* Blamed on the file, so that the process's other files can still be opened. */
	const struct file_hint *file = &job->mapping.file;
	int err = target_io_run(
		io,
		&(struct target_job){ .inode = file->inode ? file->inode
							   : hash_bytes(job->path, strlen(job->path)) + job->pids[0],
				      .device = file->inode ? file->device : job->mapped_file.device,
				      .run = run,
				      .abandon = abandon_job,
				      .data = job });
	if (err == -ETIMEDOUT)
		return err;
	if (!err)
		*ret = job->result;
	free(job);
	return err;
}

int files_open_mapping(struct target_io *io, const struct process *process, const struct mapping *mapping,
		       struct opened_file *ret)
{
	struct open_job *job = job_new(process, mapping->path);

	if (job) {
		job->mapping = *mapping;
		job->mapping.path = NULL;
	}
	return run_job(io, job, run_open_mapping, ret);
}

int files_open_in_root(struct target_io *io, const struct process *process, const struct mapping *mapping,
		       const char *path, struct opened_file *ret)
{
	struct open_job *job = job_new(process, path);

	if (job) {
		job->mapped_file = mapping->file;
		snprintf(job->mapping_path, sizeof(job->mapping_path), "%s", mapping->path);
	}
	return run_job(io, job, run_open_in_root, ret);
}

int files_open_beneath(struct target_io *io, const char *directory, const char *path, struct opened_file *ret)
{
	struct open_job *job = job_new(NULL, path);

	if (job)
		snprintf(job->directory, sizeof(job->directory), "%s", directory);
	return run_job(io, job, run_open_beneath, ret);
}

static bool has_changed(const struct opened_file *file)
{
	struct stat now;

	return !fstat(file->fd, &now) &&
	       (now.st_size != file->status.st_size ||
		clock_from_timespec(now.st_mtim) != clock_from_timespec(file->status.st_mtim));
}

static int run_compare(void *file)
{
	return has_changed(file);
}

/* A test that cannot be finished in time counts as false. */
static bool test_on_worker(struct target_io *io, const struct opened_file *file, int (*test)(void *file))
{
	struct opened_file *copy = malloc(sizeof(*copy));
	if (!copy)
		return false;

	*copy = *file;
	int result = target_io_run(io, &(struct target_job){ .inode = file->status.st_ino,
							     .device = file->status.st_dev,
							     .run = test,
							     .abandon = free,
							     .data = copy });
	if (result != -ETIMEDOUT)
		free(copy);
	return result > 0;
}

bool files_is_overwritten(struct target_io *io, const struct opened_file *file)
{
	return file->is_local ? has_changed(file) : test_on_worker(io, file, run_compare);
}

static int has_elf_magic(void *file)
{
	char magic[SELFMAG];

	return pread(((struct opened_file *)file)->fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

bool files_is_elf(struct target_io *io, const struct opened_file *file)
{
	return test_on_worker(io, file, has_elf_magic);
}

/* No other file can take an inode's number while it is open. */
bool files_is_mapped(struct target_io *io, const struct opened_file *file, const struct mapping *mapping)
{
	return has_same_numbers(file, &mapping->file) && is_unchanged_since(file, mapping->seen_ns) &&
	       !files_is_overwritten(io, file);
}

int files_open_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return -ENOENT;

	ssize_t size = (ssize_t)(header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
	CLEANUP(close) int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (fd < 0 || write(fd, header, size) != size)
		return -errno;
	return TAKE_FD(fd);
}
