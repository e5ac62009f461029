#include "runtime/perf_map/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/table.h"

#define TAIL_BYTES 256
#define NAME_BYTES 48

/* File times lag the clock by up to a tick, and /proc gives a process's start in ticks. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)

static bool is_open_file(int fd, const struct stat *status)
{
	struct stat opened;
	return fd >= 0 && !fstat(fd, &opened) && opened.st_dev == status->st_dev && opened.st_ino == status->st_ino;
}

/* Opening a FIFO or device can itself have effects, so the file is looked at first. */
void jit_file_open(struct jit_file *file, int tmp_fd)
{
	char name[NAME_BYTES];
	snprintf(name, sizeof(name), "perf-%d.map", file->inner_pid);
	CLEANUP(close) int path_fd = openat(tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (path_fd < 0 || fstat(path_fd, &status) || is_open_file(file->fd, &status))
		return;
	if (!S_ISREG(status.st_mode) || status.st_uid != file->uid) {
		file->state = S_ISREG(status.st_mode) ? JIT_FILE_FOREIGN : JIT_FILE_NOT_REGULAR;
		return;
	}

	snprintf(name, sizeof(name), "/proc/self/fd/%d", path_fd);
	int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0) {
		file->state = JIT_FILE_UNREADABLE;
		return;
	}
	close_cleanup(&file->fd);
	file->fd = fd;
	file->offset = 0;
}

static uint64_t hash_tail(const struct jit_file *file)
{
	char tail[TAIL_BYTES];
	size_t size = MIN(file->offset, sizeof(tail));
	return hash_bytes(tail, MAX(pread(file->fd, tail, size, (off_t)(file->offset - size)), 0));
}

static bool was_rewritten(const struct jit_file *file, uint64_t size, uint64_t modified_ns)
{
	if (modified_ns != file->modified_ns && file->is_snapshot)
		return true;
	return size < file->offset || hash_tail(file) != file->tail_hash;
}

static uint64_t last_change_ns(int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return clock_monotonic_ns();

	uint64_t wall_ns = clock_wall_ns(), now_ns = clock_monotonic_ns();
	uint64_t age_ns = wall_ns - MIN(clock_from_timespec(status.st_mtim), wall_ns);
	return now_ns - MIN(age_ns, now_ns);
}

static bool must_wait(struct jit_file *file, uint64_t size)
{
	bool starts_over = !file->offset || size - file->offset > JIT_FILE_MAX_BACKLOG_BYTES;
	return starts_over &&
	       !read_pace_allows(&file->pace, MIN(size, JIT_FILE_MAX_BACKLOG_BYTES), clock_monotonic_ns());
}

static void read_chunk(struct jit_file *file, uint64_t size, struct jit_chunk *chunk)
{
	if (size - file->offset > JIT_FILE_MAX_BACKLOG_BYTES) {
		file->offset = size - JIT_FILE_MAX_BACKLOG_BYTES;
		chunk->restarts = chunk->skips = true;
	}

	size_t wanted = MIN(size - file->offset, JIT_FILE_CHUNK_BYTES);
	chunk->bytes = malloc(wanted);
	ssize_t got = chunk->bytes ? pread(file->fd, chunk->bytes, wanted, (off_t)file->offset) : -1;
	chunk->size = MAX(got, 0);
	file->state = got < 0 ? JIT_FILE_UNREADABLE : JIT_FILE_READ;
	file->offset += chunk->size;
	chunk->written_ns = last_change_ns(file->fd);
	chunk->has_more = got > 0 && file->offset < size;
}

struct jit_chunk jit_file_read(struct jit_file *file, int tmp_fd)
{
	struct jit_chunk chunk = { 0 };
	struct stat status;
	if (tmp_fd >= 0)
		jit_file_open(file, tmp_fd);
	if (file->fd < 0 || fstat(file->fd, &status))
		return chunk;

	uint64_t size = status.st_size;
	uint64_t modified_ns = clock_from_timespec(status.st_mtim);
	if (size == file->offset && modified_ns == file->modified_ns)
		return chunk;
	if (file->offset && was_rewritten(file, size, modified_ns))
		file->offset = 0;
	file->modified_ns = modified_ns;
	chunk.restarts = !file->offset;

	/* Some runtimes append to whatever is there, so what follows may still be of use. */
	if (modified_ns + CLOCK_SLACK_NS < file->process_start_wall_ns) {
		file->state = JIT_FILE_STALE;
		file->offset = size;
	} else if (size > file->offset && must_wait(file, size)) {
		file->state = JIT_FILE_OUTDATED;
	} else if (size > file->offset) {
		read_chunk(file, size, &chunk);
	}
	file->tail_hash = hash_tail(file);
	return chunk;
}
