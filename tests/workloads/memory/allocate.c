/* allocate [ROUNDS]: two functions allocate and free 20:1, through every call that there is; a third leaks. */
#include <malloc.h>
#include <sys/mman.h>

#include "workload.h"

#define SMALL 100
#define LEAKED 1000
/* Above glibc's threshold, so that malloc calls mmap. */
#define HUGE (64L << 20)

static void *volatile sink;

FRAME static long allocate_much(void)
{
	void *aligned;

	free(sink = malloc(SMALL * 4));
	free(sink = calloc(4, SMALL));
	sink = NULL;
	sink = realloc(sink, SMALL);
	free(sink = realloc(sink, SMALL * 3));
	CHECK(posix_memalign(&aligned, 64, SMALL * 4) == 0);
	free(sink = aligned);
	free(sink = aligned_alloc(16, SMALL * 4));
	return SMALL * 20;
}

FRAME static long allocate_little(void)
{
	free(sink = malloc(SMALL));
	return SMALL;
}

FRAME static long leak(void)
{
	sink = malloc(LEAKED);
	return LEAKED;
}

FRAME static long allocate_huge(void)
{
	free(sink = malloc(HUGE));
	return HUGE;
}

FRAME static long map(void)
{
	munmap(mmap(NULL, HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), HUGE);
	munmap(mmap(NULL, HUGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), HUGE);
	return HUGE;
}

int main(int argc, char **argv)
{
	long much = 0, little = 0, leaked = 0;

	await_start();
	for (long round = argument(argc, argv, 1, 10000); round > 0; round--) {
		much += allocate_much();
		little += allocate_little();
		leaked += leak();
	}
	long huge = allocate_huge(), mapped = map();
	/* dprintf() allocates a buffer, which could still be live when the report is read. */
	char report[256];
	int length = snprintf(
		report, sizeof(report),
		"{\"allocate_much\":%ld,\"allocate_little\":%ld,\"leak\":%ld,\"allocate_huge\":%ld,\"map\":%ld}\n",
		much, little, leaked, huge, mapped);
	CHECK(write(STDOUT_FILENO, report, length) == length);
	await_line();
	return 0;
}
