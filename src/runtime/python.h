/* The Python processes: finds their interpreters, tells BPF of them, and joins their frames to native stacks.
 * Each function does its half of the like-named one in runtime/runtime.h. */
#pragma once

#include "runtime/runtime.h"

struct pythons;

/* The options must outlive it. */
int pythons_new(const struct runtimes_options *options, struct pythons **ret);
void pythons_free(struct pythons *pythons);

void pythons_see_mapping(struct pythons *pythons, struct process *process, struct mapping *mapping);
void pythons_forget(struct pythons *pythons, const struct process *process);
int pythons_see_stack(struct pythons *pythons, const struct runtime_sample *sample, struct runtime_stack *ret);
void pythons_name(struct pythons *pythons, const struct splice_frame *frame, struct runtime_name *ret);
uint64_t pythons_tick(struct pythons *pythons);
void pythons_shed(struct pythons *pythons);
