/* Spends its time in main -> outer -> middle -> inner, of which the last two are inlined, and in far_away, which a
 * linker can be told to put in a code segment of its own. The argument is the CPU time for each, in milliseconds. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i; /* the hot line */
}

static inline __attribute__((always_inline)) void middle(void)
{
	inner(); /* the call of inner */
	sink++;
}

__attribute__((noinline)) static void outer(void)
{
	middle(); /* the call of middle */
	sink++;
}

__attribute__((noinline, section(".far_text"))) static void far_away(void)
{
	for (int i = 0; i < 1000000; i++)
		sink ^= i;
}

int main(int argc, char **argv)
{
	clock_t duration = (argc > 1 ? strtol(argv[1], NULL, 10) : 0) * (CLOCKS_PER_SEC / 1000);

	while (clock() < duration)
		outer();
	while (clock() < 2 * duration)
		far_away();
	return 0;
}
