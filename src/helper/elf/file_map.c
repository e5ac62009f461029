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

/* What the kernel maps around one fault anyway, and a whole page on every machine. */
#define WINDOW_BYTES (64 * KIB)
/* One instruction can read two places, each of them across a window's edge. */
#define MIN_WINDOWS 8
#define MAX_WINDOWS 1024

/* A signal handler can be given no argument, so this is global. */
static struct {
	ARRAY(struct file_map) files;
	struct file_map windows[MAX_WINDOWS];
	size_t window_count;
	size_t oldest;
} paging;

static bool holds(struct file_map map, const char *address)
{
	return (uintptr_t)address - (uintptr_t)map.bytes < map.size;
}

static void close_window(struct file_map *window)
{
	if (!window->bytes)
		return;
	mprotect(window->bytes, window->size, PROT_NONE);
	madvise(window->bytes, window->size, MADV_DONTNEED);
	*window = (struct file_map){ 0 };
}

/* False if the fault is a real one: outside every file, or a write. */
static bool open_window(const char *address)
{
	for (size_t i = 0; i < paging.window_count; i++)
		if (holds(paging.windows[i], address))
			return false;

	ARRAY_FOREACH(file, paging.files) {
		/* String functions may read on to the end of the last page. */
		size_t size = roundup(file->size, getpagesize());
		if (!holds((struct file_map){ file->bytes, size }, address))
			continue;

		size_t offset = (size_t)(address - file->bytes) / WINDOW_BYTES * WINDOW_BYTES;
		struct file_map *window = &paging.windows[paging.oldest];
		close_window(window);
		*window = (struct file_map){ file->bytes + offset, MIN(size - offset, WINDOW_BYTES) };
		paging.oldest = (paging.oldest + 1) % paging.window_count;
		return mprotect(window->bytes, window->size, PROT_READ) == 0;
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
	paging.window_count = MIN(MAX(max_resident_bytes / WINDOW_BYTES, MIN_WINDOWS), MAX_WINDOWS);
	return 0;
}

int file_map_open(int fd, struct file_map *ret)
{
	struct stat status;

	/* glibc's fstat() is a call that can also test any path, which the sandbox does not allow. */
	if (syscall(SYS_fstat, fd, &status) || !S_ISREG(status.st_mode) || status.st_size <= 0)
		return -ENOEXEC;
	if (paging.window_count && ARRAY_RESERVE(paging.files, 1))
		return -ENOMEM;

	void *bytes = mmap(NULL, status.st_size, paging.window_count ? PROT_NONE : PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return errno == ENOMEM ? -ENOMEM : -ENOEXEC;

	*ret = (struct file_map){ bytes, status.st_size };
	if (paging.window_count)
		paging.files.items[paging.files.count++] = *ret;
	atomic_signal_fence(memory_order_seq_cst);
	return 0;
}

void file_map_release(struct file_map *map)
{
	if (!map->bytes)
		return;

	atomic_signal_fence(memory_order_seq_cst);
	for (size_t i = 0; i < paging.window_count; i++)
		if (holds(*map, paging.windows[i].bytes))
			paging.windows[i] = (struct file_map){ 0 };
	ARRAY_FOREACH(file, paging.files)
		if (file->bytes == map->bytes)
			*file = paging.files.items[--paging.files.count];
	munmap(map->bytes, map->size);
	*map = (struct file_map){ 0 };
}

void file_map_drop_pages(void)
{
	for (size_t i = 0; i < paging.window_count; i++)
		close_window(&paging.windows[i]);
}
