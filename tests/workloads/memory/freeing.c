/* Gives back a few small pages before each huge page that it makes resident. */
#include "pages.h"

#define SIZE (32 * MIB)
#define FREED (64 * 1024)

FRAME static void touch_huge(volatile char *memory)
{
	for (long at = 0; at < HUGE_PAGE; at += 4096)
		memory[at] = 1;
}

int main(void)
{
	volatile char *small = reserve(SIZE, MADV_NOHUGEPAGE), *huge = reserve(SIZE, MADV_HUGEPAGE);

	memset((void *)small, 1, SIZE);
	await_start();
	for (long at = 0; at < SIZE; at += HUGE_PAGE) {
		CHECK(madvise((void *)(small + at), FREED, MADV_DONTNEED) == 0);
		touch_huge(huge + at);
	}
	dprintf(STDOUT_FILENO, "%ld\n", SIZE);
	await_line();
	return 0;
}
