/* The shape of V8's frames on the native stack. All its code keeps the frame pointer, but not every leaf has a frame.
 */
#pragma once

#include "runtime/runtime.h"

/* The saved frame pointer and the return address. */
#define V8_LINK_BYTES 16

/* A word of the sample's stack, or 0 if it was not copied. */
uint64_t v8_stack_word(const struct runtime_sample *sample, uint64_t address);

/* The JSFunction of a frame, or 0 if it has not the shape of a JavaScript frame. */
uint64_t v8_closure_at(const struct runtime_sample *sample, uint64_t fp);

/* Whether V8's compilers made this code, at run time or when it was built. */
bool v8_is_generated(const struct unwind_frame *frame);

/* For struct runtime_ops. */
enum unwind_step v8_step(struct runtime_instance *instance, const struct runtime_sample *sample,
			 const struct cursor *cursor, const struct unwind_frame *frame, bool at_return,
			 struct unwind_caller *ret);
bool v8_promises_frame_pointer(struct runtime_instance *instance, const struct runtime_sample *sample, uint64_t address,
			       bool at_return);
