#include "kernel/uprobe_link.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int uprobe_link_create(const struct uprobe_link_request *request)
{
	struct {
		uint32_t program_fd, target_fd, attach_type, link_flags;
		uint64_t path, offsets, reference_counters, cookies;
		uint32_t count, probe_flags, pid, padding;
	} attributes = {
		.program_fd = request->program_fd,
		.attach_type = UPROBE_LINK_ATTACH_TYPE,
		.path = (uintptr_t)request->path,
		.offsets = (uintptr_t)request->offsets,
		.cookies = (uintptr_t)request->cookies,
		.count = request->count,
		.pid = request->pid,
	};
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	return fd < 0 ? -errno : fd;
}
