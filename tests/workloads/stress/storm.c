/* storm fork|exec|map|thread COUNT [PROGRAM...]: for each line on stdin, does that COUNT times as fast as it can.
 * exec runs each `PROGRAM 1` in turn. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define PLACES 1000

FRAME void fork_once(const char *program)
{
	if (fork() == 0) {
		if (program)
			CHECK(execl(program, program, "1", NULL) == 0);
		_exit(0);
	}
	wait(NULL);
}

FRAME void map_once(int fd, long long number)
{
	static void *mapped[PLACES];
	void **place = &mapped[number % PLACES];

	if (*place)
		munmap(*place, 1);
	*place = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	CHECK(*place != MAP_FAILED);
}

FRAME void *do_nothing(void *context)
{
	return context;
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	await_start();
	do {
		for (long long i = 0; i < atoll(argv[2]); i++) {
			if (strcmp(argv[1], "map") == 0)
				map_once(self, i);
			else if (strcmp(argv[1], "thread") == 0)
				pthread_join(start_thread("brief", do_nothing, NULL), NULL);
			else
				fork_once(strcmp(argv[1], "exec") == 0 && argc > 3 ? argv[3 + i % (argc - 3)] : NULL);
		}
		dprintf(STDOUT_FILENO, "{}\n");
	} while (await_line());
}
