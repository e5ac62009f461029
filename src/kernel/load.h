#pragma once

#include "kernel/internal.h"

/* Chooses the programs and sizes the maps for programs->plan, and loads them. */
int load_programs(struct programs *programs, struct features *features, struct problem *problem);

/* The kernel memory that a loaded map holds. */
uint64_t load_map_bytes(const struct bpf_map *map);

/* Whether a program may have both tail calls and functions: not without the JIT, nor on arm64 before Linux 6.0. */
bool walkers_can_be_called(void);
/* The kernel refuses even a tail call that is never reached. */
void walkers_remove_calls(void *object, size_t size);

/* In place of ebprofd_bpf__open_opts(), which has no object to open. NULL with errno set if it fails. */
struct ebprofd_bpf *load_open_skeleton(bool can_call_walkers, const struct bpf_object_open_opts *options);

/* A BPF object, from the form in which the program holds it. The caller frees it. NULL without memory. */
void *load_unpack(const void *packed, size_t packed_size, size_t size);
