#include "kernel/uprobes.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/thread.h"
#include "kernel/internal.h"
#include "kernel/uprobe_link.h"

struct uprobes {
	int links[2 * MAX_UPROBE_SITES];
	size_t count;
};

static int keep_link(struct uprobes *uprobes, int link)
{
	if (link < 0)
		return link;
	uprobes->links[uprobes->count++] = link;
	return 0;
}

static int link_perf_event(const struct uprobe_link_request *request, size_t index)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[index]);
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = file_read_number("/sys/bus/event_source/devices/uprobe/type", PERF_TYPE_MAX),
		.config = request->is_for_returns,
		.config1 = (uintptr_t)request->path,
		.config2 = request->offsets[index],
	};
	CLEANUP(close)
	int event = (int)syscall(SYS_perf_event_open, &attributes, request->pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return event < 0 ? -errno : bpf_link_create(request->program_fd, event, BPF_PERF_EVENT, &options);
}

static int add_probes(struct uprobes *uprobes, const struct programs *programs, struct uprobe_link_request request,
		      const struct uprobe_site *sites, size_t count)
{
	uint64_t offsets[MAX_UPROBE_SITES], cookies[MAX_UPROBE_SITES];
	int err = 0;

	request.offsets = offsets;
	request.cookies = cookies;
	request.program_fd = bpf_program__fd(request.is_for_returns ? programs->skeleton->progs.on_allocator_return
								    : programs->skeleton->progs.on_allocator_call);
	for (size_t i = 0; i < MIN(count, MAX_UPROBE_SITES); i++) {
		offsets[request.count] = sites[i].offset;
		cookies[request.count] = sites[i].cookie;
		request.count += !request.is_for_returns || (sites[i].cookie & CALL_HAS_RETURN_PROBE);
	}
	if (programs->plan.has_uprobe_links)
		return request.count ? keep_link(uprobes, uprobe_link_create(&request)) : 0;
	for (size_t i = 0; !err && i < request.count; i++)
		err = keep_link(uprobes, link_perf_event(&request, i));
	return err;
}

int uprobes_new(struct programs *programs, int file_fd, pid_t pid, const struct uprobe_site *sites, size_t count,
		struct uprobes **ret)
{
	char path[PATH_MAX];
	struct uprobe_link_request calls = { .path = path, .pid = pid }, returns = calls;

	/* To the kernel, PID 0 is every process. */
	if (pid <= 0)
		return -ESRCH;

	struct uprobes *uprobes = calloc(1, sizeof(*uprobes));
	if (!uprobes)
		return -ENOMEM;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
	returns.is_for_returns = true;

	/* Returns first: a call whose return went unseen would seem to go on. */
	int err = add_probes(uprobes, programs, returns, sites, count);
	if (!err)
		err = add_probes(uprobes, programs, calls, sites, count);
	if (err)
		uprobes_free(uprobes);
	else
		*ret = uprobes;
	return err;
}

static void *remove_probes(void *argument)
{
	struct uprobes *uprobes = argument;

	while (uprobes->count)
		close(uprobes->links[--uprobes->count]);
	free(uprobes);
	return NULL;
}

void uprobes_free(struct uprobes *uprobes)
{
	pthread_t thread;

	if (thread_start(&thread, "unprobe", remove_probes, uprobes))
		remove_probes(uprobes);
	else
		pthread_detach(thread);
}

void uprobes_forget_block(struct programs *programs, const struct block_id *block)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.live_blocks), block);
}
