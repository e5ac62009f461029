/* One link for many uprobes, from Linux 6.6, which is set up and removed far sooner than a perf event for each.
 * The oldest libbpf that we build with does not know it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define UPROBE_LINK_ATTACH_TYPE 48

struct uprobe_link_request {
	int program_fd;
	const char *path;
	const uint64_t *offsets;
	const uint64_t *cookies;
	size_t count;
	int pid;
};

/* Returns its descriptor. */
int uprobe_link_create(const struct uprobe_link_request *request);
