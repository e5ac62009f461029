#include "ebprof/debug_search.h"

#include <ctype.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/table.h"
#include "base/text.h"
#include "helper/names/names.h"
#include "helper/names/survey.h"

#define BUILD_ID_DIRECTORY ".build-id/"

/* The best files seen for one build ID. Either may be NULL, and they may be the same. */
struct build {
	char *program;
	char *debug;
	enum survey_names names;
};

struct debug_search {
	struct table builds; /* struct hex_id -> struct build */
	const char *const *directories;
	size_t directory_count;
	debuginfod_client *server;
	bool server_failed;
};

DEFINE_CLEANUP(FTS *, fts_close)

/* A profile can name any path. */
static int open_regular(const char *path)
{
	int fd = file_open_regular(AT_FDCWD, path, 0, &(struct stat){ 0 });
	return fd == FILE_NOT_REGULAR ? -ENOENT : fd;
}

static int keep_path(char **kept, const char *path)
{
	free(*kept);
	*kept = strdup(path);
	return *kept ? 0 : -ENOMEM;
}

static int consider(struct debug_search *search, const char *path)
{
	CLEANUP(close) int fd = open_regular(path);
	struct survey survey;

	if (fd == -EACCES)
		log_warning("cannot read %s: %s", path, strerror(-fd));
	if (fd < 0 || survey_file(fd, &survey))
		return 0;

	struct build *build = table_insert(&search->builds, &survey.build_id, NULL);
	if (!build || (survey.has_code && !build->program && keep_path(&build->program, path)))
		return -ENOMEM;
	if (survey.names <= build->names)
		return 0;

	build->names = survey.names;
	return keep_path(&build->debug, path);
}

static int read_directory(struct debug_search *search, const char *directory)
{
	char *const roots[] = { (char *)directory, NULL };
	CLEANUP(fts_close) FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	int err = walk ? 0 : -errno;

	for (const FTSENT *entry = NULL; !err && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			err = consider(search, entry->fts_path);
		else if (entry->fts_info == FTS_SLNONE && entry->fts_level == FTS_ROOTLEVEL)
			err = -ENOENT;
		else if (entry->fts_errno && entry->fts_level == FTS_ROOTLEVEL)
			err = -entry->fts_errno;
		else if (entry->fts_info == FTS_DNR)
			log_warning("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
	}
	if (err)
		log_error("--debug-dir %s: %s; give a directory of debug files or unstripped builds", directory,
			  strerror(-err));
	return err;
}

bool debug_search_has_server(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	return urls && urls[strspn(urls, " ")];
}

int debug_search_new(const char *const *directories, size_t count, struct debug_search **ret)
{
	CLEANUP(debug_search_free) struct debug_search *search = calloc(1, sizeof(*search));
	if (!search)
		return -ENOMEM;

	search->builds = TABLE_OF(struct hex_id, struct build);
	search->directories = directories;
	search->directory_count = count;
	for (size_t i = 0; i < count; i++) {
		int err = read_directory(search, directories[i]);
		if (err)
			return err;
	}

	if (debug_search_has_server() && !(search->server = debuginfod_begin()))
		log_warning("cannot start the debuginfod client, so only local files are used");

	*ret = TAKE(search);
	return 0;
}

void debug_search_free(struct debug_search *search)
{
	if (!search)
		return;

	TABLE_FOREACH(struct build, build, &search->builds) {
		free(build->program);
		free(build->debug);
	}
	table_release(&search->builds);
	if (search->server)
		debuginfod_end(search->server);
	free(search);
}

/* After one failure the server is left alone, since each can take a minute and a half. */
static int download(struct debug_search *search, const struct hex_id *id, __typeof__(debuginfod_find_debuginfo) *find)
{
	CLEANUP(free) char *path = NULL;

	if (!search->server || search->server_failed)
		return 0;

	CLEANUP(close) int fd = find(search->server, (const unsigned char *)id->text, 0, &path);
	if (fd >= 0)
		return consider(search, path);
	if (fd != -ENOENT && fd != -EFBIG) {
		log_warning("debuginfod failed, so only local files are used: %s; check " DEBUGINFOD_URLS_ENV_VAR,
			    strerror(-fd));
		search->server_failed = true;
	}
	return 0;
}

static struct build best_of(const struct debug_search *search, const struct hex_id *id)
{
	const struct build *build = table_find(&search->builds, id);
	return build ? *build : (struct build){ 0 };
}

static int look_further(struct debug_search *search, const struct hex_id *id)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), NAMES_SYSTEM_DEBUG_DIR "/" BUILD_ID_DIRECTORY "%.2s/%s.debug", id->text,
		 id->text + 2);

	int err = consider(search, path);
	if (!err && best_of(search, id).names < SURVEY_DWARF)
		err = download(search, id, debuginfod_find_debuginfo);
	return err;
}

/* Reads the digits of "ab12..." or of "ab/12....debug". */
static bool parse_id(const char *text, struct hex_id *ret)
{
	size_t length = 0;

	*ret = (struct hex_id){ "" };
	for (; *text && *text != '.'; text++) {
		if (*text == '/')
			continue;
		if (!isxdigit((unsigned char)*text) || length == sizeof(ret->text) - 1)
			return false;
		ret->text[length++] = (char)tolower((unsigned char)*text);
	}
	return length > 2 && length % 2 == 0;
}

/* The object asks for its debug file and its dwz file by several paths, and the one by build ID says it all. */
static int open_by_build_id(const char *path, UNUSED size_t directory, void *context)
{
	struct debug_search *search = context;
	struct hex_id id;

	if (!text_starts_with(path, BUILD_ID_DIRECTORY) || !parse_id(path + strlen(BUILD_ID_DIRECTORY), &id))
		return -ENOENT;
	if (!best_of(search, &id).debug && look_further(search, &id))
		return -ENOMEM;

	const char *found = best_of(search, &id).debug;
	return found ? open_regular(found) : -ENOENT;
}

static int open_program(struct build build, uint64_t *ret_certain_end)
{
	*ret_certain_end = UINT64_MAX;
	if (build.program)
		return open_regular(build.program);
	if (!build.debug)
		return -ENOENT;

	CLEANUP(close) int debug_fd = open_regular(build.debug);
	return debug_fd < 0 ? debug_fd : survey_make_stand_in(debug_fd, ret_certain_end);
}

int debug_search_open(struct debug_search *search, struct objects *objects, const char *build_id, const char *path,
		      struct object **ret, uint64_t *ret_certain_end)
{
	struct hex_id id;
	if (!parse_id(build_id, &id))
		return -ENOENT;

	int err = (*path == '/' ? consider(search, path) : 0) ?: look_further(search, &id);
	if (!err && !best_of(search, &id).program && !best_of(search, &id).debug)
		err = download(search, &id, debuginfod_find_executable);
	if (err)
		return err;

	int fd = open_program(best_of(search, &id), ret_certain_end);
	if (fd < 0)
		return fd;

	CLEANUP(object_free) struct object *object = NULL;
	struct debug_opener opener = { .open = open_by_build_id, .directory_count = 1, .context = search };
	err = object_open(objects, fd, path, &object) ?: object_attach_debug(object, path, &opener);
	if (err)
		return err;

	*ret = TAKE(object);
	return 0;
}

static int open_by_name(const char *path, size_t directory, void *context)
{
	const struct debug_search *search = context;
	char joined[PATH_MAX];

	if (path[0] == '/')
		return open_regular(path);
	snprintf(joined, sizeof(joined), "%s/%s", search->directories[directory], path);
	return open_regular(joined);
}

bool debug_search_attach_split(struct debug_search *search, struct object *object)
{
	return object_attach_split(object, object_name(object),
				   &(struct debug_opener){ open_by_name, search->directory_count, search });
}
