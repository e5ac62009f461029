#include "store/directory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/units.h"
#include "store/listing.h"

#define FOLDER_MODE 0750
#define PARENT_MODE 0755
/* A daemon that was just killed may take a moment to let go. */
#define LOCK_TRIES 25
#define LOCK_PAUSE_US 20000

static const struct {
	int err;
	const char *advice;
} causes[] = {
	{ -EACCES, "permission denied; choose another directory with -o, or let this user write there" },
	{ -EPERM, "not permitted; choose another directory with -o" },
	{ -EROFS, "the file system is read-only; mount it writable, or choose another directory with -o" },
	{ -ENOSPC, "the disk is full; free some space, or lower --max-size" },
	{ -EDQUOT, "the disk quota is used up; raise it, or lower --max-size" },
	{ -EFBIG, "a file would pass the limit on its size; raise `ulimit -f`" },
	{ -ENOTDIR, "a file or link is where a directory should be; move it, or choose another directory with -o" },
	{ -ENOENT, "no such directory, and it cannot be made; choose another with -o" },
	{ -ELOOP, "the path leads through another user's symbolic link; give -o the real path" },
	{ -EBUSY, "another ebprofd writes there; stop it, or choose another directory with -o" },
	{ -EMFILE, "too many open files; raise `ulimit -n`" },
};

int directory_explain(const char *path, int err, struct problem *problem)
{
	for (size_t i = 0; i < LENGTH(causes); i++)
		if (causes[i].err == err)
			return problem_set(problem, err, "cannot write to %.300s: %s", path, causes[i].advice);
	return problem_set(problem, err,
			   "cannot write to %.300s: %s; check the disk, or choose another directory with -o", path,
			   strerror(-err));
}

struct descriptor_path descriptor_path(int fd, const char *name)
{
	struct descriptor_path path;
	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d%s%s", fd, name ? "/" : "", name ?: "");
	return path;
}

/* Who ran sudo, or else we ourselves. */
static struct directory invoker(void)
{
	const char *user_text = getenv("SUDO_UID"), *group_text = getenv("SUDO_GID");
	uint64_t user, group;
	if (geteuid() == 0 && user_text && group_text && !units_parse_count(user_text, &user) &&
	    !units_parse_count(group_text, &group) && user < UINT32_MAX && group < UINT32_MAX)
		return (struct directory){ .owner = user, .group = group };
	return (struct directory){ .owner = geteuid(), .group = getegid() };
}

static void change_owner(const struct directory *directory, int fd)
{
	if (fchownat(fd, "", directory->owner, directory->group, AT_EMPTY_PATH) &&
	    fchownat(fd, "", (uid_t)-1, directory->group, AT_EMPTY_PATH))
		log_debug("a new file stays ours: %s", strerror(errno));
}

void directory_give(const struct directory *directory, int fd, mode_t mode)
{
	/* The directory's own mode decides who gets in; a umask must not shut its group out of what is inside. */
	fchmod(fd, mode);
	change_owner(directory, fd);
}

/* Between our mkdir and our open, the parent's owner may have put another directory under that name. */
static bool is_fresh_folder(int fd, struct stat *ret_status)
{
	return !fstat(fd, ret_status) && ret_status->st_uid == geteuid() && ret_status->st_nlink <= 2;
}

/* A stranger's link could lead root to write where the stranger cannot. */
static int follow_link(int parent_fd, int link_fd, uid_t link_owner)
{
	char target[PATH_MAX] = "";
	if (readlinkat(link_fd, "", target, sizeof(target) - 1) < 0)
		return -errno;

	struct stat status;
	CLEANUP(close) int fd = openat(parent_fd, target, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status))
		return -errno;

	bool trusted = link_owner == 0 || link_owner == geteuid() || link_owner == invoker().owner;
	return trusted || link_owner == status.st_uid ? TAKE_FD(fd) : -ELOOP;
}

static int enter(int parent_fd, const char *name, mode_t mode)
{
	bool created = false;
	CLEANUP(close) int fd = openat(parent_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0) {
		created = errno == ENOENT && !mkdirat(parent_fd, name, mode);
		if (!created && errno != EEXIST && errno != ENOTDIR)
			return -errno;
		fd = openat(parent_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}

	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	if (S_ISLNK(status.st_mode))
		return follow_link(parent_fd, fd, status.st_uid);
	if (!S_ISDIR(status.st_mode))
		return -ENOTDIR;

	struct directory user = invoker();
	if (created && user.owner != geteuid() && is_fresh_folder(fd, &status))
		change_owner(&user, fd);
	return TAKE_FD(fd);
}

static int open_creating(const char *path)
{
	CLEANUP(free) char *copy = strdup(path);
	if (!copy)
		return -ENOMEM;

	CLEANUP(close) int fd = open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	if (fd < 0)
		return -errno;

	char *rest = NULL;
	for (char *name = strtok_r(copy, "/", &rest), *next; name; name = next) {
		next = strtok_r(NULL, "/", &rest);
		CLEANUP(close) int parent_fd = fd;
		fd = enter(parent_fd, name, next && strcmp(next, ".") != 0 ? PARENT_MODE : FOLDER_MODE);
		if (fd < 0)
			return fd;
	}

	int readable_fd = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return readable_fd < 0 ? -errno : readable_fd;
}

/* The lock is on the directory itself, so there is no lock file to go stale or to be deleted. */
static int lock(int fd, const char *path)
{
	for (int tries = 0; tries < LOCK_TRIES; tries++) {
		if (!flock(fd, LOCK_EX | LOCK_NB))
			return 0;
		if (errno != EWOULDBLOCK) {
			log_warning("cannot lock %s: %s; make sure that no other ebprofd writes there", path,
				    strerror(errno));
			return 0;
		}
		usleep(LOCK_PAUSE_US);
	}
	return -EBUSY;
}

int directory_open(const char *path, struct directory *ret, struct problem *problem)
{
	CLEANUP(close) int fd = open_creating(path);
	struct stat status = { 0 };
	int err = fd < 0 ? fd : fstat(fd, &status) ? -errno : lock(fd, path);
	if (err)
		return directory_explain(path, err, problem);

	/* A place for everyone, such as /tmp, does not say whose the files should be. */
	bool shared = status.st_uid == 0 && (status.st_mode & S_IWOTH);
	*ret = shared ? invoker() : (struct directory){ .owner = status.st_uid, .group = status.st_gid };
	ret->fd = TAKE_FD(fd);
	return 0;
}

void directory_close(struct directory *directory)
{
	close_cleanup(&directory->fd);
	directory->fd = -1;
}

bool directory_is_at(const struct directory *directory, const char *path)
{
	struct stat held, named;
	return directory->fd >= 0 && !fstat(directory->fd, &held) && !stat(path, &named) &&
	       held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

int directory_open_day(const struct directory *directory, uint64_t time_ns)
{
	int fd = listing_open_day(directory->fd, time_ns);
	if (fd != -ENOENT)
		return fd;
	if (mkdirat(directory->fd, stem_day(time_ns).text, FOLDER_MODE))
		return -errno;

	struct stat status;
	fd = listing_open_day(directory->fd, time_ns);
	if (fd >= 0 && is_fresh_folder(fd, &status))
		directory_give(directory, fd, FOLDER_MODE | (status.st_mode & S_ISGID));
	fsync(directory->fd);
	return fd;
}
