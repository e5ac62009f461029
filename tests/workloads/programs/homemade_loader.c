/* Runs code that no dynamic loader put in place. Built with -DLIBRARY=NAME, it is a library that needs no relocation.
 *   homemade_loader archive FILE OFFSET...   maps the libraries at these offsets of a file, and runs each
 *   homemade_loader move FILE PROTECTION     runs a library, unloads it, and moves a copy of its code to the same place
 */
#ifdef LIBRARY
__attribute__((noipa)) static void LIBRARY(long count)
{
	for (volatile long i = 0; i < count; i++)
		continue;
}

void enter(long count)
{
	LIBRARY(count);
	__asm__ volatile("");
}
#else
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

#define RESERVED_BYTES (1 << 20)

typedef void entry_point(long count);

INLINE void run(entry_point *enter)
{
	for (long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + 200 * MS; now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		enter(1000000);
}

FRAME static void run_library(entry_point *enter)
{
	run(enter);
}

FRAME static void run_moved(entry_point *enter)
{
	run(enter);
}

static entry_point *map_member(int fd, long offset)
{
	char *base = mmap(NULL, RESERVED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	CHECK(pread(fd, &header, sizeof(header), offset) > 0);
	for (int i = 0; i < header.e_phnum; i++) {
		CHECK(pread(fd, &segment, sizeof(segment), offset + header.e_phoff + i * sizeof(segment)) > 0);
		long slack = segment.p_vaddr % getpagesize();
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
			CHECK(mmap(base + segment.p_vaddr - slack, segment.p_filesz + slack, PROT_READ | PROT_EXEC,
				   MAP_PRIVATE | MAP_FIXED, fd, offset + segment.p_offset - slack) != MAP_FAILED);
	}
	return (entry_point *)(base + header.e_entry);
}

static void move_over(const char *path, int protection)
{
	long size = getpagesize();
	void *library = dlopen(path, RTLD_NOW);
	entry_point *enter = dlsym(library, "enter");
	char *page = (char *)((long)enter & -size);
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(mprotect(memcpy(copy, page, size), size, protection) == 0);
	run_library(enter);
	await_start();
	CHECK(dlclose(library) == 0 && mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, page) == page);
	run_moved(enter);
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "move") == 0)
		move_over(argv[2], atoi(argv[3]));
	else
		for (int i = 3; i < argc; i++)
			run_library(map_member(open(argv[2], O_RDONLY), atol(argv[i])));
	dprintf(STDOUT_FILENO, "{}\n");
	await_line();
	return 0;
}
#endif
