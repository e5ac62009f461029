/* What the player's files share. */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"

/* Declares the stand-in that the linker calls in place of a function, with that function's type. */
#define STAND_IN(name) typeof(name) __wrap_##name, __real_##name

void fake_feed_start(size_t max_queued_bytes);
void fake_feed_release(void);
void fake_targets_release(void);

static inline void need(bool is_so)
{
	if (!is_so)
		abort();
}
