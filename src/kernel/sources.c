#include "kernel/sources.h"

#include <linux/perf_event.h>

#include "base/clock.h"
#include "base/units.h"

#define EVERY(name, config)                                                                                            \
	{                                                                                                              \
		name, PERF_TYPE_SOFTWARE, config, 1, 0                                                                 \
	}

#define SOURCE_INFO(id, kind, prefix, step, key, divisor, ...)                                                         \
	[SOURCE_##id] = { KIND_##kind, prefix, SCRATCH_##id, step, { __VA_ARGS__ } },

static const struct source_info sources[SOURCE_WEIGHTED] = { KINDS(KINDS_SKIP, SOURCE_INFO) };

const struct source_info *source_info(enum stack_source source)
{
	return &sources[source];
}
