#pragma once

#include "runtime/runtime.h"

/* The runtime's `reason_of_frames`. */
enum wait_reason ruby_reason_of_frames(const struct frame *frames, size_t count);
