/* Limits how often a file is read again from its start. That costs us far more than rewriting costs the process. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/clock.h"

/* Parsing takes some tens of nanoseconds a byte, so this holds it to a few percent of a CPU. */
#define READ_PACE_NS_PER_BYTE 1000
/* After a quiet time, a few megabytes may be read without a pause. */
#define READ_PACE_CREDIT_NS (4 * NS_PER_SECOND)

/* A zeroed one allows a read. */
struct read_pace {
	uint64_t next_ns;
};

/* Whether that many bytes may be read now. If so, they are counted. */
static inline bool read_pace_allows(struct read_pace *pace, uint64_t bytes, uint64_t now_ns)
{
	if (now_ns < pace->next_ns)
		return false;

	pace->next_ns = now_ns - MIN(now_ns - pace->next_ns, READ_PACE_CREDIT_NS) + bytes * READ_PACE_NS_PER_BYTE;
	return true;
}
