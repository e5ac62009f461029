#include "store/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "store/stem.h"

void search_paths_release(search_paths *paths)
{
	ARRAY_FOREACH(path, *paths)
		free(*path);
	free(paths->items);
	*paths = (search_paths){ 0 };
}

static int add_path(search_paths *paths, const char *parent, const char *name)
{
	char *path = NULL;

	if (asprintf(&path, "%s%s%s", parent, !name[0] || text_ends_with(parent, "/") ? "" : "/", name) < 0)
		return -ENOMEM;
	int err = ARRAY_PUSH(*paths, path);
	if (err)
		free(path);
	return err;
}

static bool is_folder(DIR *entries, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return !fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) && S_ISDIR(status.st_mode);
}

/* Returns 1 if it has a day's folder, and else lists its folders. */
static int look_into(const char *path, search_paths *folders)
{
	CLEANUP(closedir) DIR *entries = opendir(path);
	uint64_t day_ns;

	if (!entries)
		return -errno;
	for (struct dirent *entry; (entry = readdir(entries));) {
		if (entry->d_name[0] == '.' || !is_folder(entries, entry))
			continue;
		if (stem_parse_day(entry->d_name, &day_ns))
			return 1;
		if (add_path(folders, path, entry->d_name))
			return -ENOMEM;
	}
	return 0;
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static int descend(const char *path, int depth, size_t *looked, search_paths *found)
{
	search_paths folders = { 0 };

	int err = ++*looked > SEARCH_MAX_FOLDERS ? -E2BIG : look_into(path, &folders);
	if (err > 0) {
		search_paths_release(&folders);
		return add_path(found, path, "");
	}
	if (depth && err && err != -E2BIG && err != -ENOMEM) {
		if (err != -ENOENT && !text_ends_with(path, "/lost+found"))
			log_warning("cannot read %s: %s; any profiles there are left out", path, strerror(-err));
		err = 0;
	}
	if (folders.count)
		qsort(folders.items, folders.count, sizeof(*folders.items), compare_paths);
	for (size_t i = 0; !err && depth < SEARCH_MAX_DEPTH && i < folders.count; i++)
		err = descend(folders.items[i], depth + 1, looked, found);
	search_paths_release(&folders);
	return err;
}

int search_directories(const char *path, search_paths *paths, struct problem *problem)
{
	size_t first = paths->count, looked = 0;

	int err = descend(path, 0, &looked, paths);
	if (!err && paths->count == first)
		err = add_path(paths, path, "");
	if (err == -E2BIG)
		return problem_set(
			problem, err,
			"%s has more than %d folders to search for profiles; name the directories themselves", path,
			SEARCH_MAX_FOLDERS);
	return err ? problem_set(problem, err, "cannot read %s: %s%s", path, strerror(-err),
				 err == -EACCES ? "; run as its owner or a member of its group" : "")
		   : 0;
}
