/* Preloaded into the daemon, this makes the kernel never call the BPF program that $WITHHOLD names. */
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct bpf_link *bpf_program__attach(const struct bpf_program *program)
{
	__typeof__(bpf_program__attach) *attach = dlsym(RTLD_NEXT, "bpf_program__attach");
	struct bpf_link *link = attach(program);
	const char *withheld = getenv("WITHHOLD");

	/* Closing the link's descriptor detaches it. */
	if (link && withheld && strcmp(bpf_program__name(program), withheld) == 0)
		dup3(open("/dev/null", O_RDONLY | O_CLOEXEC), bpf_link__fd(link), O_CLOEXEC);
	return link;
}
