/* Keeps blocks that came by each way of allocating, and some whose realloc failed. Each is so large that it is sampled
 * at its exact size. */
#include <malloc.h>
#include <sys/mman.h>

#include "workload.h"

#define BLOCK_BYTES (1L << 20)
#define ALIGNMENT 64

static void *volatile sink;
static void *volatile nothing;
static volatile size_t too_much = 1UL << 60;

#define KEEPER(name, statements)                                                                                       \
	FRAME static void name(void)                                                                                   \
	{                                                                                                              \
		statements;                                                                                            \
	}

KEEPER(keep_calloc, sink = calloc(2, BLOCK_BYTES / 2))
KEEPER(keep_aligned, sink = aligned_alloc(ALIGNMENT, BLOCK_BYTES))
KEEPER(keep_memalign, sink = memalign(ALIGNMENT, BLOCK_BYTES))
KEEPER(keep_posix, CHECK(posix_memalign((void **)&sink, ALIGNMENT, BLOCK_BYTES) == 0))
KEEPER(keep_new_by_realloc, sink = realloc(nothing, BLOCK_BYTES))
KEEPER(keep_grown, sink = realloc(sink, BLOCK_BYTES))
KEEPER(keep_despite_failure, sink = malloc(BLOCK_BYTES); CHECK(!realloc(sink, too_much)))
KEEPER(keep_mapping, sink = mmap(NULL, BLOCK_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
KEEPER(make_half, sink = malloc(BLOCK_BYTES / 2))
KEEPER(make_and_free, sink = malloc(BLOCK_BYTES); free(sink))
KEEPER(ask_in_vain, sink = malloc(too_much))

int main(void)
{
	char report[32];

	await_start();
	keep_calloc();
	keep_aligned();
	keep_memalign();
	keep_posix();
	keep_new_by_realloc();
	make_half();
	keep_grown();
	keep_despite_failure();
	keep_mapping();
	make_and_free();
	ask_in_vain();
	/* dprintf() would allocate. */
	CHECK(write(STDOUT_FILENO, report, snprintf(report, sizeof(report), "%ld\n", BLOCK_BYTES)) > 0);
	await_line();
	return 0;
}
