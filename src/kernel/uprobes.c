#include "kernel/uprobes.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "kernel/internal.h"
#include "kernel/uprobe_link.h"

struct uprobes {
	int program_fd;
	int file_fd;
	pid_t pid;
	bool has_links;
	size_t site_count;
	uint64_t offsets[MAX_UPROBE_SITES];
	uint64_t cookies[MAX_UPROBE_SITES];
	size_t link_count;
	int links[MAX_UPROBE_SITES];
};

int uprobes_new(struct programs *programs, uint16_t file, int file_fd, pid_t pid, const struct uprobe_sites *sites,
		struct uprobes **ret)
{
	/* To the kernel, PID 0 is every process. */
	if (pid <= 0)
		return -ESRCH;

	uint32_t key = file;
	int err = bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.inner_calls), &key, &sites->inner_calls,
				      BPF_ANY);
	if (err)
		return err;

	CLEANUP(free) struct uprobes *uprobes = calloc(1, sizeof(*uprobes));
	if (!uprobes)
		return -ENOMEM;
	uprobes->program_fd = fcntl(bpf_program__fd(programs->skeleton->progs.on_allocator_site), F_DUPFD_CLOEXEC, 0);
	if (uprobes->program_fd < 0)
		return -errno;

	uprobes->file_fd = file_fd;
	uprobes->pid = pid;
	uprobes->has_links = programs->plan.has_uprobe_links;
	uprobes->site_count = sites->count;
	for (size_t i = 0; i < sites->count; i++) {
		union allocator_cookie cookie = sites->cookies[i];
		cookie.file = file;
		uprobes->offsets[i] = sites->offsets[i];
		uprobes->cookies[i] = cookie.word;
	}
	*ret = TAKE(uprobes);
	return 0;
}

static void detach(struct uprobes *uprobes)
{
	while (uprobes->link_count)
		close(uprobes->links[--uprobes->link_count]);
}

void uprobes_free(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	detach(uprobes);
	close_cleanup(&uprobes->file_fd);
	close(uprobes->program_fd);
	free(uprobes);
}

static int keep_link(struct uprobes *uprobes, int link)
{
	if (link < 0)
		return link;
	uprobes->links[uprobes->link_count++] = link;
	return 0;
}

static int link_perf_event(const struct uprobe_link_request *request, size_t index)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[index]);
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = file_read_number("/sys/bus/event_source/devices/uprobe/type", PERF_TYPE_MAX),
		.config1 = (uintptr_t)request->path,
		.config2 = request->offsets[index],
	};
	CLEANUP(close)
	int event = (int)syscall(SYS_perf_event_open, &attributes, request->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? -errno : bpf_link_create(request->program_fd, event, BPF_PERF_EVENT, &options);
}

int uprobes_attach(struct uprobes *uprobes)
{
	char path[PATH_MAX];
	struct uprobe_link_request request = {
		uprobes->program_fd, path, uprobes->offsets, uprobes->cookies, uprobes->site_count, uprobes->pid,
	};
	CLEANUP(close) int file_fd = TAKE_OR(uprobes->file_fd, -1);
	int err = 0;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
	if (uprobes->has_links)
		return keep_link(uprobes, uprobe_link_create(&request));

	for (size_t i = 0; !err && i < request.count; i++)
		err = keep_link(uprobes, link_perf_event(&request, i));
	if (err)
		detach(uprobes);
	return err;
}

void uprobes_forget_block(struct programs *programs, const struct block_id *block)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.live_blocks), block);
}
