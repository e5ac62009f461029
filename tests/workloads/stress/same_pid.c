/* same_pid PID|0 COUNT MS PROGRAM...: runs each `PROGRAM MS` in turn, COUNT times over, all under one PID: the given
 * one, which must be free, or that of the first. Reports how many got it, as another process may take it first. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

int main(int argc, char **argv)
{
	CHECK(argc > 4);
	pid_t pid = atoi(argv[1]);
	int reused = 0;

	for (int round = 0; round < atoi(argv[2]); round++) {
		for (int i = 4; i < argc; i++) {
			struct clone_args wish = { .exit_signal = SIGCHLD,
						   .set_tid = (uintptr_t)&pid,
						   .set_tid_size = 1 };
			pid_t child = pid ? syscall(SYS_clone3, &wish, sizeof(wish)) : -1;
			reused += child > 0;
			pid = child < 0 ? fork() : child;
			if (pid == 0)
				CHECK(execl(argv[i], argv[i], argv[3], NULL) == 0);
			CHECK(waitpid(pid, NULL, 0) == pid);
		}
	}
	dprintf(STDOUT_FILENO, "{\"reused\":%d}\n", reused);
}
