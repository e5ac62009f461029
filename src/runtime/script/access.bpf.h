/* How a walk reads and writes in BPF; access.h is the same for user space. */
#pragma once

#include "core/runtimes.h"
#include "runtime/script/abi.h"

#define SCRIPT_PART __noinline

#define script_read(walk, destination, size, address) bpf_probe_read_user(destination, size, (void *)(address))
#define script_read_string(walk, destination, size, address)                                                           \
	bpf_probe_read_user_str(destination, size, (void *)(address))
#define script_output(walk) runtime_output((walk)->context)
