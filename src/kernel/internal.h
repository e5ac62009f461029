/* What the files of this folder share about the loaded programs. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "abi/cpu_count.h"
#include "base/array.h"
#include "kernel/programs.h"

#include "ebprofd.skel.h"

struct programs {
	struct programs_plan plan;
	struct ebprofd_bpf *skeleton;
	ARRAY(struct bpf_link *) links;
	struct perf_events *samplers[SOURCE_WEIGHTED * MAX_SOURCE_EVENTS];
	size_t sampler_count;
	struct bpf_link *listing;
	int stack_maps[WINDOW_SLOTS];
	int count_maps[WINDOW_SLOTS];
	int cpu_count;
	/* Of the window now being recorded, until it is dumped. */
	uint32_t slot;
	uint64_t window_start_ns;
	struct tally harvested[WINDOW_SLOTS];
	_Atomic uint64_t map_bytes;
	/* The file of kernel types that libbpf is given, or -1 and no path. */
	int excerpt_fd;
	char excerpt_path[sizeof("/proc/self/fd/2147483647")];
	bool can_call_walkers;
	bool has_tried_walker[RUNTIME_COUNT];
};

int programs_sum_tally(struct programs *programs, uint32_t slot, struct tally *sum);

typedef ARRAY(uint8_t) byte_buffer;

/* Runs a task iterator to its end, appending what it writes. */
int programs_iterate(struct bpf_link *link, byte_buffer *output);
