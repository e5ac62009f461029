/* The processes that run code from anonymous memory, and their perf maps.
 * Each function does its half of the like-named one in runtime/runtime.h. */
#pragma once

#include "runtime/runtime.h"

struct jits;

/* The options must outlive it. */
int jits_new(const struct runtimes_options *options, struct jits **ret);
void jits_free(struct jits *jits);

void jits_see_mapping(struct jits *jits, struct process *process, const struct mapping *mapping);
void jits_forget(struct jits *jits, const struct process *process);
bool jits_name(struct jits *jits, struct process *process, uint64_t address, uint64_t time_ns, bool is_last,
	       struct runtime_name *ret);
struct runtime_advice jits_advise(struct jits *jits, struct process *process);
void jits_shed(struct jits *jits);
