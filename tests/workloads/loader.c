/* loader COUNT MS FIRST SECOND: loads, calls and unloads two libraries in turn, each from a function of its own.
 * Reports how often the second came to lie where the first had. */
#include <dlfcn.h>

#include "workload.h"

INLINE uintptr_t call_library(const char *path, long long ns)
{
	void *library = dlopen(path, RTLD_NOW);
	CHECK(library);
	long long (*entry)(long long) = dlsym(library, "entry");
	entry(ns);
	dlclose(library);
	return (uintptr_t)entry;
}

FRAME uintptr_t call_first(const char *path, long long ns)
{
	return call_library(path, ns);
}

FRAME uintptr_t call_second(const char *path, long long ns)
{
	return call_library(path, ns);
}

int main(int argc, char **argv)
{
	CHECK(argc == 5);
	int same_address = 0;

	await_start();
	for (int i = 0; i < atoi(argv[1]); i++) {
		uintptr_t first = call_first(argv[3], atoll(argv[2]) * MS);
		same_address += call_second(argv[4], atoll(argv[2]) * MS) == first;
	}
	dprintf(STDOUT_FILENO, "%d\n", same_address);
}
