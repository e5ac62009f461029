/* tick PERIOD_MS WORK_US: a light service, which wakes now and then to do a little work. */
#include "workload.h"

FRAME void serve(long long ns)
{
	burn(ns);
}

int main(int argc, char **argv)
{
	dprintf(STDOUT_FILENO, "ready\n");
	for (;;) {
		nap(argument(argc, argv, 1, 100) * MS);
		serve(argument(argc, argv, 2, 100) * US);
	}
}
