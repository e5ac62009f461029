#include "base/reserve.h"

#include <stdatomic.h>

#include "base/log.h"

/* Small enough to come from the heap. malloc would give a larger piece back to the kernel, which may then refuse it.
 * The pieces are never written to, so few of their pages are resident. */
#define PIECE_BYTES (64 * (size_t)1024)
#define PIECES 32
/* Once the reserve is spent, other threads get this long to free what they are done with. */
#define PAUSE_US 10000
#define MAX_ATTEMPTS 100

/* There is one heap, and so one reserve. */
static void *_Atomic pieces[PIECES];

void reserve_fill(void)
{
	for (size_t i = 0; i < PIECES; i++)
		if (!pieces[i])
			free(atomic_exchange(&pieces[i], malloc(PIECE_BYTES)));
}

void reserve_spend(unsigned attempt)
{
	if (attempt >= MAX_ATTEMPTS) {
		log_error(
			"out of memory, with too little left to finish a window; raise the memory limit, or set --max-memory below it");
		quick_exit(EXIT_FAILURE);
	}
	for (size_t i = 0; i < PIECES; i++) {
		void *piece = atomic_exchange(&pieces[i], NULL);
		if (piece) {
			free(piece);
			return;
		}
	}
	usleep(PAUSE_US);
}
