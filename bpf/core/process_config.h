/* Finds what the daemon has said about the current process. */
#pragma once

#include "core/scratch.h"

/* The daemon files settings under a PID. Those that depend on a file alone are filed again here under what outlasts
 * that PID: the address space, which forks share and an exec ends; and, if the file is the program itself, under that
 * program, so that later runs are known from their first instruction. The daemon sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct process_config);
} process_configs SEC(".maps");

static __always_inline bool load_config(__u64 key, struct process_config *ret)
{
	const struct process_config *found = bpf_map_lookup_elem(&process_configs, &key);
	return found && !bpf_probe_read_kernel(ret, sizeof(*ret), found);
}

static __always_inline void share_config(struct process_config *config, struct mm_struct *memory, __u64 space_key,
					 __u64 program_key)
{
	__u64 start = memory->start_code;
	__u8 needs = config->needs;

	config->needs = 0;
	bpf_map_update_elem(&process_configs, &space_key, config, BPF_ANY);
	if (config->base >= start && config->base < memory->end_data) {
		config->base -= start;
		bpf_map_update_elem(&process_configs, &program_key, config, BPF_ANY);
		config->base += start;
	}
	config->needs = needs;
}

static __always_inline bool find_config(__u64 pid, struct process_config *ret)
{
	struct mm_struct *memory = bpf_get_current_task_btf()->mm;
	struct inode *program = memory->exe_file->f_inode;
	__u64 start = memory->start_code;
	__u64 program_key = mix(mix(mix(0, program->i_ino), program->i_size), memory->end_code - start);
	__u64 space_key = mix(mix(program_key, start), memory->start_stack);

	struct process_config *own = bpf_map_lookup_elem(&process_configs, &pid);
	if (own && (!own->address_space || own->address_space == space_key)) {
		bpf_probe_read_kernel(ret, sizeof(*ret), own);
		own->address_space = space_key;
		if (!ret->address_space && ret->base)
			share_config(ret, memory, space_key, program_key);
		return true;
	}
	if (load_config(space_key, ret))
		return true;
	if (!load_config(program_key, ret))
		return false;
	ret->base += start;
	return true;
}

/* Sets the record's `runtime` and `needs`. If there is a runtime, scratch->config has its settings. */
__noinline int process_config_load(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);

	if (scratch && find_config(scratch->record.origin.pid, &scratch->config)) {
		scratch->record.runtime = scratch->config.runtime;
		scratch->record.needs = scratch->config.needs;
	}
	return 0;
}
