/* Preloaded into the daemon, this makes attaching a uprobe wait for as long as the file $STALL exists, as the kernel
 * does while a process that maps the probed file holds its mmap lock. $STALL.waiting is made once one does. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ARGUMENTS 6
#define TRACE_UPROBE_MULTI 48

static int is_probe(const union bpf_attr *request)
{
	return request->link_create.attach_type == TRACE_UPROBE_MULTI ||
	       request->link_create.attach_type == BPF_PERF_EVENT;
}

static void stall(const char *path)
{
	char marker[4096];

	snprintf(marker, sizeof(marker), "%s.waiting", path);
	for (; !access(path, F_OK); usleep(10000))
		close(open(marker, O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
}

long syscall(long number, ...)
{
	__typeof__(syscall) *real = dlsym(RTLD_NEXT, "syscall");
	long words[ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	if (number == SYS_bpf && (int)words[0] == BPF_LINK_CREATE && is_probe((union bpf_attr *)words[1]))
		stall(getenv("STALL"));
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
