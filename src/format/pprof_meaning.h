/* Which of a pprof file's sample types to read, and what it measures. */
#pragma once

#include "format/pprof_tables.h"
#include "profile/description.h"

struct pprof_meaning {
	struct description description;
	/* The value to take from each sample, and what turns it into a weight of description.unit. */
	size_t column;
	uint64_t multiplier;
	/* Written by us, so its time labels mean what we mean by them. */
	bool ours;
	/* For time: the unit to prefer if every weight turns out to be a whole number of it. */
	enum unit coarser_unit;
};

/* Says that a sample type has `fault`, and which others can be read instead. False, and silent, if none can. */
bool pprof_offer_other_types(struct pprof_tables *tables, size_t column, const char *fault, struct problem *problem);

/* kind and sample_type are as in struct format_request. */
int pprof_find_meaning(const struct pprof_tables *tables, enum kind kind, const char *sample_type,
		       struct pprof_meaning *ret, struct problem *problem);
