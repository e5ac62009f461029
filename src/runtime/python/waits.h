/* What a Python thread that sleeps on a futex is waiting for. */
#pragma once

#include "runtime/runtime.h"

/* As in struct runtime_ops. */
enum wait_reason python_reason_of_futex(struct runtime_instance *instance, uint64_t address);
enum wait_reason python_reason_of_frames(const struct frame *frames, size_t count);
