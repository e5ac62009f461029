/* Built as the programs and libraries `alpha` and `omega`, whose code is the same and lies at the same addresses,
 * and whose functions are alpha_work() and omega_work().
 *
 *   alpha MS [COMMAND...]   works that long, and then becomes COMMAND
 *   alpha                   works 100 ms for each line on stdin */
#include "../workload.h"

#define MS_PER_LINE 100

FRAME long long WORK(long long ns)
{
	return burn(ns);
}

long long entry(long long ns)
{
	return WORK(ns);
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		WORK(atoll(argv[1]) * MS);
		CHECK(argc == 2 || execv(argv[2], argv + 2) == 0);
		return 0;
	}
	await_start();
	do
		dprintf(STDOUT_FILENO, "%lld\n", WORK(MS_PER_LINE * MS));
	while (await_line());
}
