#include "store/publish.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "format/format.h"
#include "store/listing.h"
#include "store/replaced.h"

#define MAX_DRAFTS (2 * KIND_COUNT + STEM_FOLDED)
#define MAX_NAME_TRIES 10000
#define NAMES_FOR_LEVEL 4
#define PROBE_NAME ".ebprofd-probe"

/* A file that is written but not yet in its place. */
struct draft {
	FILE *stream;
	struct stem_name name;
	struct stem_name temporary; /* "" if it has no name at all */
	bool placed;
};

struct batch {
	const struct directory *directory;
	int day_fd;
	uint64_t stem;
	struct draft drafts[MAX_DRAFTS];
	size_t count;
	bool complete;
};

static void discard_last(struct batch *batch)
{
	struct draft *draft = &batch->drafts[--batch->count];
	if (draft->stream)
		fclose(draft->stream);
	if (draft->temporary.text[0])
		unlinkat(batch->day_fd, draft->temporary.text, 0);
	if (draft->placed && !batch->complete)
		unlinkat(batch->day_fd, draft->name.text, 0);
}

static void batch_release_cleanup(struct batch *batch)
{
	while (batch->count)
		discard_last(batch);
	close_cleanup(&batch->day_fd);
}

static int create_named(int folder_fd, const char *name)
{
	unlinkat(folder_fd, name, 0);
	int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DIRECTORY_FILE_MODE);
	return fd < 0 ? -errno : fd;
}

int publish_probe(const struct directory *directory, uint64_t now_ns)
{
	CLEANUP(close) int day_fd = listing_open_day(directory->fd, now_ns);
	if (day_fd < 0 && day_fd != -ENOENT)
		return day_fd;

	int folder_fd = day_fd < 0 ? directory->fd : day_fd;
	CLEANUP(close) int fd = create_named(folder_fd, PROBE_NAME);
	unlinkat(folder_fd, PROBE_NAME, 0);
	return MIN(fd, 0);
}

/* A file without a name leaves nothing behind when we are killed, but not every file system has them. */
static int create_nameless(int day_fd)
{
	CLEANUP(close) int fd = openat(day_fd, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, DIRECTORY_FILE_MODE);
	struct stat status;
	return fd < 0 || stat(descriptor_path(fd, NULL).text, &status) ? -1 : TAKE_FD(fd);
}

static int begin_draft(struct batch *batch, enum kind kind, enum stem_file file, FILE **ret_stream)
{
	struct draft *draft = &batch->drafts[batch->count++];
	*draft = (struct draft){ .name = stem_file_name(batch->stem, kind, file) };

	CLEANUP(close) int fd = create_nameless(batch->day_fd);
	if (fd < 0) {
		draft->temporary = stem_temporary_name(batch->stem, kind, file);
		fd = create_named(batch->day_fd, draft->temporary.text);
	}
	if (fd < 0)
		return fd;

	directory_give(batch->directory, fd, DIRECTORY_FILE_MODE);
	draft->stream = fdopen(fd, "w");
	if (!draft->stream)
		return -ENOMEM;

	TAKE_FD(fd);
	*ret_stream = draft->stream;
	return 0;
}

/* Without this, a power cut could leave the name with no bytes under it. */
static int make_durable(FILE *stream)
{
	if (fflush(stream))
		return -errno;
	return fdatasync(fileno(stream)) && errno != EINVAL && errno != ENOSYS ? -errno : 0;
}

static int draft_profile(struct batch *batch, const struct profile *profile, enum kind kind, enum stem_file file)
{
	FILE *stream = NULL;
	enum stem_file written_like = file == STEM_RUNNING ? STEM_PPROF : file;
	int err = begin_draft(batch, kind, file, &stream)
			  ?: format_write(format_find(stem_suffix(written_like)), profile, stream);
	if (err == -EOVERFLOW && written_like == STEM_PPROF) {
		/* No later try could do better, and the folded file has the weights. */
		discard_last(batch);
		return 0;
	}
	return err ?: make_durable(stream);
}

static int draft_events(struct batch *batch, const struct event_file *events)
{
	FILE *stream = NULL;
	int err = begin_draft(batch, KIND_UNKNOWN, STEM_EVENTS, &stream);

	if (!err && fwrite(events->bytes, events->size, 1, stream) != 1)
		err = -errno;
	return err ?: make_durable(stream);
}

static int draft_metadata(struct batch *batch, const struct metadata *metadata)
{
	FILE *stream = NULL;
	int err = begin_draft(batch, KIND_UNKNOWN, STEM_METADATA, &stream);

	return err ?: metadata_write(metadata, stream) ?: make_durable(stream);
}

static int place(int day_fd, struct draft *draft)
{
	const char *temporary = draft->temporary.text, *name = draft->name.text;
	int failed;
	if (temporary[0]) {
		failed = renameat2(day_fd, temporary, day_fd, name, RENAME_NOREPLACE);
		/* NFS and FUSE may lack the flag. The name was free a moment ago, and we hold the lock. */
		if (failed && (errno == EINVAL || errno == ENOSYS))
			failed = renameat(day_fd, temporary, day_fd, name);
	} else {
		failed = linkat(AT_FDCWD, descriptor_path(fileno(draft->stream), NULL).text, day_fd, name,
				AT_SYMLINK_FOLLOW);
	}
	if (failed)
		return -errno;

	draft->placed = true;
	draft->temporary.text[0] = '\0';
	return 0;
}

static bool stem_is_taken(int day_fd, uint64_t stem)
{
	struct stat status;
	for (size_t i = 0; i < STEM_NAME_COUNT; i++)
		if (!fstatat(day_fd, stem_possible_name(stem, i).text, &status, AT_SYMLINK_NOFOLLOW))
			return true;
	return false;
}

/* A window just before a thinned one would pass for the first of those that it replaces. */
static bool precedes_another(int day_fd, uint64_t stem)
{
	struct stat status;
	for (uint64_t later = stem + NS_PER_MS; later <= stem + REPLACED_NEIGHBOUR_NS; later += NS_PER_MS)
		if (!fstatat(day_fd, stem_file_name(later, KIND_UNKNOWN, STEM_METADATA).text, &status,
			     AT_SYMLINK_NOFOLLOW))
			return true;
	return false;
}

static int choose_stem(struct batch *batch, uint64_t start_ns, bool is_thinned)
{
	uint64_t max_tries = is_thinned ? NAMES_FOR_LEVEL : MAX_NAME_TRIES;
	uint64_t stem = start_ns - start_ns % NS_PER_MS;
	for (uint64_t tries = 0; tries < max_tries; tries++, stem += NS_PER_MS) {
		CLEANUP(close) int day_fd = directory_open_day(batch->directory, stem);
		if (day_fd < 0)
			return day_fd;
		if (!stem_is_taken(day_fd, stem) && (is_thinned || !precedes_another(day_fd, stem))) {
			batch->day_fd = TAKE_FD(day_fd);
			batch->stem = stem;
			return 0;
		}
	}
	return -EEXIST;
}

static int publish(const struct directory *directory, const struct window *window, bool gzip, uint64_t start_ns,
		   uint64_t *ret_stem)
{
	CLEANUP(batch_release) struct batch batch = { .directory = directory, .day_fd = -1 };
	int err = choose_stem(&batch, start_ns, window->metadata->thinned.level);
	for (enum kind kind = KIND_CPU; !err && kind < KIND_COUNT; kind++)
		if (window->profiles[kind])
			err = draft_profile(&batch, window->profiles[kind], kind, gzip ? STEM_FOLDED_GZIP : STEM_FOLDED)
				      ?: draft_profile(&batch, window->profiles[kind], kind, STEM_PPROF);
	if (!err && window->running)
		err = draft_profile(&batch, window->running, KIND_UNKNOWN, STEM_RUNNING);
	if (!err && window->events.size)
		err = draft_events(&batch, &window->events);
	if (!err)
		err = draft_metadata(&batch, window->metadata);
	for (size_t i = 0; !err && i < batch.count; i++)
		err = place(batch.day_fd, &batch.drafts[i]);
	if (err)
		return err;

	/* Readers may have seen the window by now, so it is not written again even if this fails. */
	fsync(batch.day_fd);
	batch.complete = true;
	*ret_stem = batch.stem;
	return 0;
}

int publish_window(const struct directory *directory, const struct window *window, bool gzip, uint64_t *ret_stem)
{
	return publish(directory, window, gzip, window->metadata->start_ns, ret_stem);
}

/* Each level has names of its own, so that a copy of the directory never takes one window for another. */
int publish_thinned(const struct directory *directory, const struct window *window, bool gzip, uint64_t *ret_stem)
{
	const struct thinned_metadata *thinned = &window->metadata->thinned;
	uint64_t stem = thinned->first_window_ns + (1 + (thinned->level - 1) * NAMES_FOR_LEVEL) * NS_PER_MS;

	if ((stem + NAMES_FOR_LEVEL * NS_PER_MS) / STEM_NS_PER_DAY != thinned->first_window_ns / STEM_NS_PER_DAY)
		return -EEXIST;
	return publish(directory, window, gzip, stem, ret_stem);
}
