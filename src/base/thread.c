#include "base/thread.h"

#include <signal.h>

#include "base/cleanup.h"

int thread_start(pthread_t *ret_thread, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int err = -pthread_create(ret_thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!err)
		pthread_setname_np(*ret_thread, name);
	return err;
}

size_t thread_usable_cpus(size_t most)
{
	cpu_set_t cpus;
	return sched_getaffinity(0, sizeof(cpus), &cpus) ? most : MIN((size_t)CPU_COUNT(&cpus), most);
}
