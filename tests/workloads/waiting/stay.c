/* stay sleep|vfork|stop|spin [NAME]: stays in that state until it is killed. */
#include <signal.h>

#include "workload.h"

FRAME void stay_asleep(void)
{
	for (;;)
		pause();
}

FRAME void stay_in_vfork(void)
{
	if (vfork() == 0)
		for (;;)
			pause();
}

FRAME void stay_stopped(void)
{
	raise(SIGSTOP);
}

FRAME void stay_busy(void)
{
	for (;;)
		spin(SPINS_PER_CLOCK_READ);
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	prctl(PR_SET_NAME, argv[argc - 1]);
	dprintf(STDOUT_FILENO, "ready\n");

	if (strcmp(argv[1], "sleep") == 0)
		stay_asleep();
	else if (strcmp(argv[1], "vfork") == 0)
		stay_in_vfork();
	else if (strcmp(argv[1], "stop") == 0)
		stay_stopped();
	else
		stay_busy();
}
