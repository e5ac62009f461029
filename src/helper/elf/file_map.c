#include "helper/elf/file_map.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/units.h"

/* Most reads are of a few bytes, far from the last. Reads that run on from one window get the next one twice as large.
 */
#define LEAST_WINDOW_BYTES (16 * KIB)
#define MOST_WINDOW_BYTES (256 * KIB)
/* One instruction can read two places, each of them across a window's edge. */
#define MIN_WINDOWS 8
#define MAX_WINDOWS 1024

/* A signal handler can be given no argument, so this is global. */
static struct {
	ARRAY(struct file_map) files;
	/* 0 if there is no limit. */
	size_t max_bytes;
	size_t least_window_bytes;
	size_t open_bytes;
	/* A ring. No two overlap, and those of a file that has gone are empty. */
	struct file_map windows[MAX_WINDOWS];
	size_t oldest;
	size_t count;
} paging;

static bool holds(struct file_map map, const char *address)
{
	return (uintptr_t)address - (uintptr_t)map.bytes < map.size;
}

static struct file_map *window_at(size_t age)
{
	return &paging.windows[(paging.oldest + age) % MAX_WINDOWS];
}

static void forget_window(struct file_map *window)
{
	paging.open_bytes -= window->size;
	*window = (struct file_map){ 0 };
}

static void close_oldest(void)
{
	struct file_map *window = window_at(0);

	if (window->bytes) {
		mprotect(window->bytes, window->size, PROT_NONE);
		madvise(window->bytes, window->size, MADV_DONTNEED);
	}
	forget_window(window);
	paging.oldest = (paging.oldest + 1) % MAX_WINDOWS;
	paging.count--;
}

/* For a window that begins there. 0 if one is open there already. */
static size_t choose_size(const char *start, size_t room)
{
	size_t size = paging.least_window_bytes;

	for (size_t age = 0; age < paging.count; age++) {
		const struct file_map *window = window_at(age);
		if (holds(*window, start))
			return 0;
		if (window->bytes && window->bytes + window->size == start)
			size = MAX(size, MIN(2 * window->size, MIN(MOST_WINDOW_BYTES, paging.max_bytes / MIN_WINDOWS)));
		else if (window->bytes > start)
			room = MIN(room, (size_t)(window->bytes - start));
	}
	return MIN(size - size % paging.least_window_bytes, room);
}

/* False if the fault is a real one: outside every file, or a write. */
static bool open_window(const char *address)
{
	ARRAY_FOREACH(file, paging.files) {
		/* String functions may read on to the end of the last page. */
		size_t file_bytes = roundup(file->size, getpagesize());
		if (!holds((struct file_map){ file->bytes, file_bytes }, address))
			continue;

		size_t offset = (size_t)(address - file->bytes) / paging.least_window_bytes * paging.least_window_bytes;
		struct file_map window = { file->bytes + offset,
					   choose_size(file->bytes + offset, file_bytes - offset) };
		if (!window.size)
			return false;
		while (paging.count == MAX_WINDOWS || paging.open_bytes + window.size > paging.max_bytes)
			close_oldest();
		*window_at(paging.count++) = window;
		paging.open_bytes += window.size;
		return mprotect(window.bytes, window.size, PROT_READ) == 0;
	}
	return false;
}

static void on_fault(int number, siginfo_t *fault, UNUSED void *context)
{
	int saved_errno = errno;

	if (fault->si_code <= 0 || !open_window(fault->si_addr))
		_exit(number);
	errno = saved_errno;
}

int file_map_limit(size_t max_resident_bytes)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	sigset_t faults;

	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	if (sigaction(SIGSEGV, &action, NULL) || sigprocmask(SIG_UNBLOCK, &faults, NULL))
		return -errno;
	paging.least_window_bytes = MAX(LEAST_WINDOW_BYTES, (size_t)getpagesize());
	paging.max_bytes = MAX(max_resident_bytes, MIN_WINDOWS * paging.least_window_bytes);
	return 0;
}

int file_map_open(int fd, struct file_map *ret)
{
	struct stat status;

	/* glibc's fstat() is a call that can also test any path, which the sandbox does not allow. */
	if (syscall(SYS_fstat, fd, &status) || !S_ISREG(status.st_mode) || status.st_size <= 0)
		return -ENOEXEC;
	if (paging.max_bytes && ARRAY_RESERVE(paging.files, 1))
		return -ENOMEM;

	void *bytes = mmap(NULL, status.st_size, paging.max_bytes ? PROT_NONE : PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return errno == ENOMEM ? -ENOMEM : -ENOEXEC;

	*ret = (struct file_map){ bytes, status.st_size };
	if (paging.max_bytes)
		paging.files.items[paging.files.count++] = *ret;
	atomic_signal_fence(memory_order_seq_cst);
	return 0;
}

void file_map_release(struct file_map *map)
{
	if (!map->bytes)
		return;

	atomic_signal_fence(memory_order_seq_cst);
	for (size_t age = 0; age < paging.count; age++)
		if (holds(*map, window_at(age)->bytes))
			forget_window(window_at(age));
	ARRAY_FOREACH(file, paging.files)
		if (file->bytes == map->bytes)
			*file = paging.files.items[--paging.files.count];
	munmap(map->bytes, map->size);
	*map = (struct file_map){ 0 };
}

void file_map_drop_pages(void)
{
	while (paging.count)
		close_oldest();
}
