/* A directory for one test, which is also its working directory. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "unit.h"

static inline int scratch_remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
				       UNUSED struct FTW *place)
{
	return remove(path);
}

static inline int scratch_remove(const char *path)
{
	return nftw(path, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline int scratch_enter(void **state)
{
	char *path = *state = strdup("/tmp/ebprofd-test-XXXXXX");
	return !path || !mkdtemp(path) || chmod(path, 0755) || chdir(path);
}

static inline int scratch_leave(void **state)
{
	CLEANUP(free) char *path = *state;
	return chdir("/") || scratch_remove(path);
}

#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

/* Makes the folders on the way, too. */
static inline void scratch_write(const char *path, const char *text)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		CLEANUP(free) char *folder = strndup(path, slash - path);
		mkdir(folder, 0755);
	}
	CLEANUP(fclose) FILE *stream = fopen(path, "w");
	assert_non_null(stream);
	fputs(text, stream);
}

static inline size_t scratch_count(const char *pattern)
{
	glob_t found = { 0 };
	glob(pattern, 0, NULL, &found);
	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

static inline struct stat scratch_stat(const char *path)
{
	struct stat status = { 0 };
	assert_int_equal(lstat(path, &status), 0);
	return status;
}
