/* split [MILLISECONDS]: for each line on stdin, spends that much CPU time 60:30:10 in three functions. */
#include "workload.h"

#define ROUNDS 3

FRAME long long sixty(long long ns)
{
	return burn(ns * 6 / 10);
}

FRAME long long thirty(long long ns)
{
	return burn(ns * 3 / 10);
}

FRAME long long ten(long long ns)
{
	return burn(ns / 10);
}

FRAME void work(long long ns)
{
	long long sixty_ns = 0, thirty_ns = 0, ten_ns = 0;

	for (int i = 0; i < ROUNDS; i++) {
		sixty_ns += sixty(ns / ROUNDS);
		thirty_ns += thirty(ns / ROUNDS);
		ten_ns += ten(ns / ROUNDS);
	}
	dprintf(STDOUT_FILENO, "{\"sixty\":%lld,\"thirty\":%lld,\"ten\":%lld}\n", sixty_ns, thirty_ns, ten_ns);
}

int main(int argc, char **argv)
{
	await_start();
	do
		work(argument(argc, argv, 1, 1000) * MS);
	while (await_line());
}
