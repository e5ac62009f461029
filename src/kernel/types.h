/* libbpf searches all of the kernel's types for each one that a program reads, which takes a quarter of the daemon's
 * start. An excerpt gives it the same answers at once. */
#pragma once

#include <bpf/btf.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(struct btf *, btf__free)

/* The structures of `kernel` that `own` has one named like, with all that they contain. Pointers lead nowhere.
 * NULL without memory. */
struct btf *types_excerpt(const struct btf *kernel, const struct btf *own);
