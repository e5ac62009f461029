/* Makes known amounts of memory resident: page by page, in huge pages, and from a file; and reads some that stays out.
 */
#include "pages.h"

#define SIZE (32 * MIB)

static long resident_bytes(void)
{
	char text[4096];
	FILE *file = fopen("/proc/self/smaps_rollup", "r");

	CHECK(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return atol(strstr(text, "Rss:") + strlen("Rss:")) * 1024;
}

#define TOUCH(name, access)                                                                                            \
	FRAME static void name(volatile char *memory)                                                                  \
	{                                                                                                              \
		for (long at = 0; at < SIZE; at += 4096)                                                               \
			access;                                                                                        \
	}

TOUCH(touch_small, memory[at] = 1)
TOUCH(touch_huge, memory[at] = 1)
TOUCH(touch_file, (void)memory[at])
TOUCH(read_zeroes, (void)memory[at])

static long growth(void (*touch)(volatile char *), volatile char *memory)
{
	long before = resident_bytes();

	touch(memory);
	return resident_bytes() - before;
}

int main(void)
{
	static char block[MIB];
	FILE *file = tmpfile();

	CHECK(file);
	for (long written = 0; written < SIZE; written += MIB)
		CHECK(write(fileno(file), block, MIB) == MIB);
	char *mapped = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, fileno(file), 0);

	await_start();
	long small = growth(touch_small, reserve(SIZE, MADV_NOHUGEPAGE));
	long huge = growth(touch_huge, reserve(SIZE, MADV_HUGEPAGE));
	long from_file = growth(touch_file, mapped), zeroes = growth(read_zeroes, reserve(SIZE, MADV_NOHUGEPAGE));
	dprintf(STDOUT_FILENO, "{\"touch_small\":%ld,\"touch_huge\":%ld,\"touch_file\":%ld,\"read_zeroes\":%ld}\n",
		small, huge, from_file, zeroes);
	await_line();
	return 0;
}
