/* Reads the messages that a pprof file has by the thousand, several times faster than protobuf-c does: that scans a
 * message twice, and allocates for each part. Only the plain form that writers use is taken here. For anything else,
 * damaged or just unusual, these return false, and protobuf-c decides. */
#pragma once

#include <stdbool.h>

#include "pprof.pb-c.h"

#define PPROF_QUICK_LINES 32
#define PPROF_QUICK_DEPTH 512
#define PPROF_QUICK_VALUES 8
#define PPROF_QUICK_LABELS 24

/* Each message points into its own struct. */
struct pprof_quick_location {
	Pb__Location message;
	Pb__Line lines[PPROF_QUICK_LINES];
	Pb__Line *pointers[PPROF_QUICK_LINES];
};

struct pprof_quick_sample {
	Pb__Sample message;
	uint64_t locations[PPROF_QUICK_DEPTH];
	uint64_t values[PPROF_QUICK_VALUES];
	Pb__Label labels[PPROF_QUICK_LABELS];
	Pb__Label *pointers[PPROF_QUICK_LABELS];
};

bool pprof_quick_function(const uint8_t *bytes, size_t size, Pb__Function *ret);
bool pprof_quick_location(const uint8_t *bytes, size_t size, struct pprof_quick_location *ret);
bool pprof_quick_sample(const uint8_t *bytes, size_t size, struct pprof_quick_sample *ret);
