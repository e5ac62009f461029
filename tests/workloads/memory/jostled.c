/* jostled moved|rival: makes memory resident in huge pages, whose faults are long, while a second thread interrupts
 * them. It either moves the first from CPU to CPU, or shares its CPU and makes as much resident in small pages. */
#include <stdatomic.h>

#include "pages.h"

#define SIZE (64 * MIB)
#define PAUSE_NS (50 * US)

static atomic_bool is_done;
static pthread_t toucher;

FRAME static void touch_huge(volatile char *memory)
{
	for (long at = 0; at < SIZE; at += 4096)
		memory[at] = 1;
}

FRAME static void *touch_small(void *context)
{
	volatile char *memory = reserve(SIZE, MADV_NOHUGEPAGE);

	for (long at = 0; at < SIZE; at += 4096) {
		memory[at] = 1;
		if (at % (MIB / 4) == 0 && !is_done)
			nap(PAUSE_NS);
	}
	return context;
}

static void *move_toucher(void *context)
{
	cpu_set_t allowed;
	CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);

	for (int cpu = 0; !is_done; nap(PAUSE_NS))
		cpu = move_to_next_cpu(toucher, cpu, &allowed);
	return context;
}

int main(int argc, char **argv)
{
	bool has_rival = argc > 1 && !strcmp(argv[1], "rival");
	volatile char *memory = reserve(SIZE, MADV_HUGEPAGE);

	toucher = pthread_self();
	if (has_rival)
		pin_to_cpu(sched_getcpu());
	await_start();
	pthread_t other = start_thread("other", has_rival ? touch_small : move_toucher, NULL);
	touch_huge(memory);
	is_done = true;
	pthread_join(other, NULL);
	dprintf(STDOUT_FILENO, "{\"touch_huge\":%ld,\"touch_small\":%ld}\n", SIZE, has_rival ? SIZE : 0);
	await_line();
	return 0;
}
