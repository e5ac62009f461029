/* crowd COUNT FORKS [FILE]: at the first line, makes COUNT executable mappings, of FILE or of no file, and then FORKS
 * children that sleep. At each further line it burns 300 ms. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "workload.h"

#define MAPPINGS_BETWEEN_NAPS 200

/* From the top down, and with protections that alternate, so that the kernel merges none. */
static void map_pages(long count, int fd)
{
	long page = sysconf(_SC_PAGESIZE);
	char *area = mmap(NULL, (count + 1) * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(area != MAP_FAILED);
	for (long i = count; i > 0; i--) {
		CHECK(mmap(area + i * page, page, PROT_READ | PROT_EXEC | (i % 2 ? PROT_WRITE : 0),
			   MAP_PRIVATE | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0) != MAP_FAILED);
		if (i % MAPPINGS_BETWEEN_NAPS == 0)
			nap(MS);
	}
}

FRAME static void crowded_work(void)
{
	burn(300 * MS);
}

int main(int argc, char **argv)
{
	await_start();
	map_pages(argument(argc, argv, 1, 0), argc > 3 ? open(argv[3], O_RDONLY) : -1);
	for (long long forks = argument(argc, argv, 2, 0); forks > 0; forks--) {
		pid_t child = fork();
		CHECK(child >= 0);
		if (!child) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			pause();
		}
	}
	dprintf(STDOUT_FILENO, "{}\n");
	while (await_line()) {
		crowded_work();
		dprintf(STDOUT_FILENO, "{}\n");
	}
	return 0;
}
