/* Lets BPF count a process's stacks in the kernel, without a copy, once unwinding has shown that the frame-pointer walk
 * gets them right. The proof is of a leaf's address and of a chain of callers, never of a whole file or process, so a
 * sample in a prologue or under a callback from libc is still copied. */
#pragma once

#include "kernel/programs.h"
#include "unwind/unwind.h"

/* NULL is an empty set. */
struct fp_allowlist;

void fp_allowlist_free(struct fp_allowlist *proofs);

/* Learns from a copied stack. Returns whether anything was proven. */
bool fp_allowlist_learn(struct fp_allowlist **proofs, struct programs *programs, const struct stack_record *record,
			const struct unwind_result *unwound);

/* For when the code at some address has been replaced. */
void fp_allowlist_withdraw(struct fp_allowlist *proofs, struct programs *programs);

/* The frames from beyond libc's start frame to the root, ending in 0. */
const uint64_t *fp_allowlist_beyond(const struct fp_allowlist *proofs, uint64_t start_address);
