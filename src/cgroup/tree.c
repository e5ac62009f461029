#include "cgroup/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"

#define USUAL_PLACE "/sys/fs/cgroup"
#define HYBRID_FOLDER "unified"
#define MAX_DEPTH 64
#define LINKS_OF_A_LEAF 2

/* Ways to write the root that may not hold where we run, such as the host's path inside a container. */
static const char *const root_spellings[] = { USUAL_PLACE "/" HYBRID_FOLDER "/", USUAL_PLACE "/", "0::/" };

static long file_system_of(int fd)
{
	struct statfs status;
	return fstatfs(fd, &status) ? 0 : status.f_type;
}

static int open_hierarchy(int parent_fd, const char *path)
{
	CLEANUP(close) int fd = openat(parent_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return -errno;

	long type = file_system_of(fd);
	return type == CGROUP2_SUPER_MAGIC ? TAKE_FD(fd) : type == CGROUP_SUPER_MAGIC ? -EPROTOTYPE : -EMEDIUMTYPE;
}

static int open_at_or_under(const char *place)
{
	int fd = open_hierarchy(AT_FDCWD, place);
	if (fd != -EMEDIUMTYPE)
		return fd;

	CLEANUP(close) int place_fd = open(place, O_PATH | O_CLOEXEC);
	fd = open_hierarchy(place_fd, HYBRID_FOLDER);
	return fd < 0 ? -EMEDIUMTYPE : fd;
}

static int open_any_mount(void)
{
	CLEANUP(fclose) FILE *mounts = fopen("/proc/self/mounts", "re");
	struct mntent mount;
	char line[2 * PATH_MAX];
	int fd = -ENOENT;
	while (fd < 0 && mounts && getmntent_r(mounts, &mount, line, sizeof(line)))
		if (!strcmp(mount.mnt_type, "cgroup2"))
			fd = open_hierarchy(AT_FDCWD, mount.mnt_dir);
	return fd;
}

int cgroup_tree_open(const char *place, struct problem *problem)
{
	int fd = open_at_or_under(place ?: USUAL_PLACE);
	if (fd >= 0)
		return fd;
	if (!place)
		return open_any_mount();
	return problem_set(problem, fd, "no cgroup v2 hierarchy at %s: %s; mount the host's " USUAL_PLACE " there",
			   place,
			   fd == -EMEDIUMTYPE || fd == -EPROTOTYPE ? "it is another file system" : strerror(-fd));
}

struct walk {
	cgroup_tree_visitor *visitor;
	void *context;
	DIR *levels[MAX_DEPTH];
	size_t depth;
	char path[PATH_MAX];
};

static void leave(struct walk *walk)
{
	closedir(walk->levels[--walk->depth]);
	if (walk->depth)
		*strrchr(walk->path, '/') = '\0';
}

/* Cgroups come and go under us, so one that cannot be opened is passed over. */
static int visit(struct walk *walk, int parent_fd, const char *name)
{
	struct stat status;
	if (fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW))
		return 0;

	int result = walk->visitor(status.st_ino, walk->path[0] ? walk->path : "/", walk->context);
	if (result || status.st_nlink == LINKS_OF_A_LEAF || walk->depth == MAX_DEPTH)
		return MIN(result, 0);

	CLEANUP(close) int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *entries = fd < 0 ? NULL : fdopendir(fd);
	if (!entries)
		return errno == ENOENT || errno == EACCES ? 0 : -errno;

	TAKE_FD(fd);
	walk->levels[walk->depth++] = entries;
	return 0;
}

static int visit_child(struct walk *walk, const struct dirent *entry)
{
	size_t length = strlen(walk->path), depth = walk->depth;
	if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
	    length + 1 + strlen(entry->d_name) >= sizeof(walk->path))
		return 0;

	stpcpy(stpcpy(walk->path + length, "/"), entry->d_name);
	int err = visit(walk, dirfd(walk->levels[depth - 1]), entry->d_name);
	if (walk->depth == depth)
		walk->path[length] = '\0';
	return err;
}

int cgroup_tree_walk(int root_fd, cgroup_tree_visitor *visitor, void *context)
{
	struct walk walk = { .visitor = visitor, .context = context };
	int err = visit(&walk, root_fd, ".");
	while (walk.depth) {
		const struct dirent *entry = err ? NULL : readdir(walk.levels[walk.depth - 1]);
		if (entry)
			err = visit_child(&walk, entry);
		else
			leave(&walk);
	}
	return err;
}

static const char *relative(const char *path)
{
	path += strspn(path, "/");
	return path[0] ? path : ".";
}

uint64_t cgroup_tree_id(int root_fd, const char *path)
{
	struct stat status;
	return fstatat(root_fd, relative(path), &status, AT_SYMLINK_NOFOLLOW) ? 0 : status.st_ino;
}

static const char *without_root(const char *path)
{
	for (size_t i = 0; i < LENGTH(root_spellings); i++)
		if (text_starts_with(path, root_spellings[i]))
			return path + strlen(root_spellings[i]);
	return strcmp(path, USUAL_PLACE) ? path : "";
}

int cgroup_tree_resolve(int root_fd, const char *path, uint64_t *ret_id, struct problem *problem)
{
	CLEANUP(close) int fd = path[0] == '/' ? open_hierarchy(AT_FDCWD, path) : -ENOENT;
	if (fd == -EPROTOTYPE)
		return problem_set(problem, fd, "%s is a cgroup v1; give the path on the 0:: line of /proc/PID/cgroup",
				   path);
	if (fd < 0)
		fd = open_hierarchy(root_fd, relative(without_root(path)));
	if (fd < 0)
		return problem_set(
			problem, fd, "no cgroup %s: %s; give the path on the 0:: line of /proc/PID/cgroup", path,
			fd == -EMEDIUMTYPE || fd == -EPROTOTYPE ? "it lies outside the v2 hierarchy" : strerror(-fd));

	*ret_id = cgroup_tree_id(fd, ".");
	return *ret_id ? 0 : problem_set(problem, -ENOENT, "the cgroup %s is gone", path);
}
