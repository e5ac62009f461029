/* Sums over the windows written since the server started, so that a loss between two scrapes is not missed. */
#pragma once

#include "store/store.h"

/* Causes come from files, and each becomes a time series. The rest are added up under one more, "other". */
#define MAX_CAUSES 64
#define MAX_CAUSE_BYTES 64

struct kind_sums {
	bool is_on;
	double total;
	size_t cause_count;
	struct {
		char cause[MAX_CAUSE_BYTES + 1];
		double weight;
	} lost[MAX_CAUSES + 1];
};

struct sums {
	double windows;
	double unreadable_windows;
	double recorded_ns;
	double cpu_ns;
	double kernel_cpu_ns;
	double accounted_cpu_ns;
	struct kind_sums kinds[KIND_COUNT];
};

struct counters;

/* The latest window now in the store is the first that counts. */
int counters_new(const struct store *store, struct counters **ret);
void counters_free(struct counters *counters);

/* Counts the windows that are new, and yields a copy of the sums. Safe from any thread. */
int counters_read(struct counters *counters, const struct store *store, struct sums *ret, struct problem *problem);
