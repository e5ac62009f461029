/* Rules for code that has no table, found by following its instructions: hand-written assembly, PLT stubs, the C
 * runtime's start files, musl. */
#pragma once

#include "helper/rules/fde.h"

/* Looks for a way from the address to a return on which every preserved register is restored.
 * after_call: the address is where a call returns to. False if there is no such way. */
bool infer_to_return(const struct fde_index *fdes, uint64_t address, bool after_call, struct rule *ret);
/* The same, but it gives up soon. */
bool infer_to_near_return(const struct fde_index *fdes, uint64_t address, struct rule *ret);

/* For a function that never returns: follows it from its start to the address. */
bool infer_from_start(const struct fde_index *fdes, uint64_t start, uint64_t address, struct rule *ret);

/* The same where the start is not known, but the nearest prologue that sets the frame pointer leads to the address. */
bool infer_from_prologue(const struct fde_index *fdes, uint64_t address, struct rule *ret);

/* As infer_from_start(), for a JIT's code, which preserves no register but the frame pointer. */
bool infer_generated(const struct fde_index *fdes, uint64_t start, uint64_t address, struct rule *ret);

/* For a function whose table is in doubt: these look only a few instructions far, and past no call. */
bool infer_near_start(const struct fde_index *fdes, struct fde_range function, uint64_t address, struct rule *ret);
bool infer_near_return(const struct fde_index *fdes, struct fde_range function, uint64_t address, struct rule *ret);

/* For a function that sets the frame pointer: false at the few instructions before it does, and after it is restored.
 */
bool infer_frame_is_linked(const struct image *image, uint64_t address);
