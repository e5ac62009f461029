/* The kernel's descriptions of its own types. */
#pragma once

#include <bpf/btf.h>

#include "base/cleanup.h"

#define TYPES_PATH "/sys/kernel/btf/vmlinux"

DEFINE_CLEANUP(struct btf *, btf__free)

/* NULL if it has none. */
struct btf *types_of_kernel(void);

/* The structures of `kernel` that `own` has one named like, with all that they contain; pointers lead nowhere. libbpf
 * searches all types for each that a program reads, and gets the same answers from these at once. NULL without memory.
 */
struct btf *types_excerpt(const struct btf *kernel, const struct btf *own);
