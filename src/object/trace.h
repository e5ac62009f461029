/* Rules for code that has no table, found by following its instructions: hand-written assembly, PLT stubs, the C
 * runtime's start files, musl. */
#pragma once

#include "object/fde.h"

/* Looks for a way from the address to a return on which every preserved register is restored.
 * after_call: the address is where a call returns to. False if there is no such way. */
bool trace_to_return(const struct fde_index *fdes, uint64_t address, bool after_call, struct rule *ret);

/* Whether a prologue that sets the frame pointer leads to the address, and the frame pointer is left alone on the way.
 */
bool trace_from_prologue(const struct fde_index *fdes, uint64_t address);

/* For a function that sets the frame pointer: false at the few instructions before it does, and after it is restored.
 */
bool trace_frame_is_linked(const struct image *image, uint64_t address);
