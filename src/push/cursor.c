#include "push/cursor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/table.h"
#include "store/listing.h"

#define LOOK_BACK_NS (3600 * NS_PER_SECOND)
#define FORMAT_KEY "ebprof_push_cursor"
#define FILE_MODE 0600
#define FOLDER_MODE 0700
#define STATE_ADVICE "choose a writable file with --state"

PRINTF(1) static char *print(const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return length < 0 ? NULL : text;
}

static void make_parents(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, FOLDER_MODE);
		*slash = '/';
	}
}

/* The name depends on what goes where, so that another server or kind starts with nothing settled. */
static char *choose_path(const struct push_options *options, const char *directory)
{
	const char *service_state = getenv("STATE_DIRECTORY"), *user_state = getenv("XDG_STATE_HOME");
	bool is_alone = options->directory_count == 1 && strcmp(options->directories[0], directory) == 0;
	/* One of several is a copy, from which rsync would delete the cursor. */
	bool beside = is_alone && !service_state && !faccessat(AT_FDCWD, directory, W_OK, AT_EACCESS);
	CLEANUP(free) char *source = beside ? NULL : realpath(directory, NULL);
	CLEANUP(free)
	char *route = print("%s\n%s\n%s\n%d%s", source ?: "", options->url, options->tenant ?: "", options->kind,
			    options->protocol == PUSH_PYROSCOPE ? "" : push_protocols[options->protocol].name);
	if (!route)
		return NULL;

	if (options->cursor_file)
		return is_alone ? strdup(options->cursor_file)
				: print("%s-%016" PRIx64, options->cursor_file,
					hash_bytes(source ?: "", strlen(source ?: "")));

	uint32_t hash = hash_bytes(route, strlen(route));
	if (service_state)
		return print("%.*s/push-%08" PRIx32, (int)strcspn(service_state, ":"), service_state, hash);
	if (beside)
		return print("%s/.push-%08" PRIx32, directory, hash);

	char *path = user_state ? print("%s/ebprof/push-%08" PRIx32, user_state, hash)
				: print("%s/.local/state/ebprof/push-%08" PRIx32, getenv("HOME") ?: "", hash);
	if (path)
		make_parents(path);
	return path;
}

static int write_new(const char *path, const json_t *state)
{
	unlink(path);
	CLEANUP(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	CLEANUP(fclose) FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (!stream)
		return -errno;

	TAKE_FD(fd);
	if (json_dumpf(state, stream, JSON_COMPACT) || fflush(stream) || fdatasync(fileno(stream)))
		return errno ? -errno : -ENOMEM;
	return 0;
}

static json_t *pack_numbers(const store_stems *numbers)
{
	CLEANUP(json_decref) json_t *list = json_array();
	ARRAY_FOREACH(number, *numbers)
		if (json_array_append_new(list, json_integer((json_int_t)*number)))
			return NULL;
	return TAKE(list);
}

static int unpack_numbers(const json_t *list, store_stems *numbers)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (ARRAY_PUSH(*numbers, json_integer_value(json_array_get(list, i))))
			return -ENOMEM;
	return 0;
}

static int save(const struct push_cursor *cursor)
{
	CLEANUP(json_decref)
	json_t *state = json_pack("{si sI so so}", FORMAT_KEY, 1, "through", (json_int_t)cursor->through, "later",
				  pack_numbers(&cursor->later), "answered", pack_numbers(&cursor->answered));
	CLEANUP(free) char *temporary = print("%s.new", cursor->path);
	if (!state || !temporary)
		return -ENOMEM;

	int err = write_new(temporary, state);
	if (!err && rename(temporary, cursor->path))
		err = -errno;
	if (err)
		unlink(temporary);
	return err;
}

static void save_or_warn(struct push_cursor *cursor)
{
	int err = save(cursor);
	if (err && !cursor->save_failed)
		log_warning("cannot save %s: %s; after a restart, some windows would be sent again", cursor->path,
			    strerror(-err));
	cursor->save_failed = err != 0;
}

static int load(struct push_cursor *cursor)
{
	struct stat status;
	if (lstat(cursor->path, &status))
		return errno == ENOENT ? 0 : -errno;
	if (!S_ISREG(status.st_mode))
		return -EBADMSG;
	if (!status.st_size)
		return 0;

	CLEANUP(fclose) FILE *stream = fopen(cursor->path, "re");
	if (!stream)
		return -errno;

	CLEANUP(json_decref) json_t *state = json_loadf(stream, 0, NULL);
	if (json_count(json_object_get(state, FORMAT_KEY)) != 1)
		return -EBADMSG;

	cursor->through = json_count(json_object_get(state, "through"));
	return unpack_numbers(json_object_get(state, "later"), &cursor->later)
		       ?: unpack_numbers(json_object_get(state, "answered"), &cursor->answered);
}

/* The cursor itself is replaced at each save, so it cannot carry the lock. */
static int lock(struct push_cursor *cursor)
{
	CLEANUP(free) char *path = print("%s.lock", cursor->path);
	if (!path)
		return -ENOMEM;

	cursor->lock_fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, FILE_MODE);
	return cursor->lock_fd < 0 || flock(cursor->lock_fd, LOCK_EX | LOCK_NB) ? -errno : 0;
}

int push_cursor_open(struct push_cursor *cursor, const struct push_options *options, const char *directory,
		     struct problem *problem)
{
	*cursor = (struct push_cursor){
		.path = choose_path(options, directory),
		.lock_fd = -1,
	};
	if (!cursor->path)
		return problem_set(problem, -ENOMEM, "out of memory");

	int err = lock(cursor) ?: load(cursor);
	if (err == -EBADMSG && !options->cursor_file) {
		log_warning("%s is damaged; recent windows are sent again", cursor->path);
		err = 0;
	}
	err = err ?: save(cursor);
	if (err == -EWOULDBLOCK)
		return problem_set(problem, err,
				   "another `ebprof push` uses %s; stop it, or give this one its own --state",
				   cursor->path);
	if (err == -EBADMSG)
		return problem_set(problem, err, "%s is not a cursor; delete it to start afresh, or " STATE_ADVICE,
				   cursor->path);
	return err ? problem_set(problem, err, "cannot keep the cursor in %s: %s; " STATE_ADVICE, cursor->path,
				 strerror(-err))
		   : 0;
}

void push_cursor_release(struct push_cursor *cursor)
{
	if (cursor->path)
		close_cleanup(&cursor->lock_fd);
	free(cursor->path);
	free(cursor->later.items);
	free(cursor->answered.items);
}

static uint64_t horizon(uint64_t now_ns)
{
	return now_ns - MIN(now_ns, LOOK_BACK_NS);
}

void push_cursor_follow_clock(struct push_cursor *cursor, uint64_t now_ns)
{
	if (cursor->through > horizon(now_ns) + LOOK_BACK_NS / 2)
		cursor->through = horizon(now_ns) + LOOK_BACK_NS / 2;
}

bool push_cursor_is_settled(const struct push_cursor *cursor, uint64_t stem)
{
	return stem <= cursor->through ||
	       (cursor->later.count &&
		bsearch(&stem, cursor->later.items, cursor->later.count, sizeof(stem), listing_compare_times));
}

bool push_cursor_was_answered(const struct push_cursor *cursor, uint64_t digest)
{
	ARRAY_FOREACH(answered, cursor->answered)
		if (*answered == digest)
			return true;
	return false;
}

int push_cursor_note_answered(struct push_cursor *cursor, const uint64_t *digests, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ARRAY_PUSH(cursor->answered, digests[i]))
			return -ENOMEM;

	save_or_warn(cursor);
	return 0;
}

int push_cursor_settle(struct push_cursor *cursor, const uint64_t *stems, size_t count, uint64_t now_ns)
{
	for (size_t i = 0; i < count; i++) {
		if (ARRAY_PUSH(cursor->later, stems[i]))
			return -ENOMEM;
		cursor->through = MAX(cursor->through, MIN(stems[i], horizon(now_ns)));
	}
	qsort(cursor->later.items, cursor->later.count, sizeof(*stems), listing_compare_times);

	size_t kept = 0;
	ARRAY_FOREACH(later, cursor->later)
		if (*later > cursor->through)
			cursor->later.items[kept++] = *later;
	cursor->later.count = kept;

	cursor->answered.count = 0;
	save_or_warn(cursor);
	return 0;
}
