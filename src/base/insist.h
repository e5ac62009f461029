/* For the few small allocations without which weight would vanish unreported. Other threads free memory as they
 * work, and until then the kernel goes on tallying what it cannot send. */
#pragma once

#include <unistd.h>

#define INSIST_PAUSE_US 10000

/* Repeats the expression until it is 0. */
#define INSIST(failure)                                                                                                \
	do {                                                                                                           \
		while (failure)                                                                                        \
			usleep(INSIST_PAUSE_US);                                                                       \
	} while (0)
