/* On a kernel with no resume hook, every switch-out sends a stack. The last one of each thread is kept here as it came,
 * and is unwound only if the wait turns out to be charged. */
#pragma once

#include "base/table.h"
#include "kernel/records.h"
#include "unwind/unwind.h"

struct switch_outs {
	struct table by_tid;
};

void switch_outs_init(struct switch_outs *outs);
void switch_outs_release(struct switch_outs *outs);

/* `stack` is the whole copy, if the record has one. */
void switch_outs_keep(struct switch_outs *outs, const struct stack_view *view, const struct unwind_stack *stack);

/* The record from when this wait began, which the caller frees; or NULL. */
struct stack_record *switch_outs_take(struct switch_outs *outs, const struct stack_record *wait);

/* Says that the thread was still waiting at that time. */
void switch_outs_renew(struct switch_outs *outs, uint32_t tid, uint64_t time_ns);

/* Forgets the threads that have not been heard of since the given time. */
void switch_outs_prune(struct switch_outs *outs, uint64_t before_ns);
