#include "serve/counters.h"

#include <pthread.h>
#include <string.h>

#define OTHER_CAUSE "other"
/* The rest waits for the next scrape. */
#define MAX_WINDOWS_AT_ONCE 20000

struct counters {
	pthread_mutex_t lock;
	struct sums sums;
	/* Windows named from here on have not been counted. */
	uint64_t next_stem;
};

int counters_new(const struct store *store, struct counters **ret)
{
	struct counters *counters = calloc(1, sizeof(*counters));
	if (!counters)
		return -ENOMEM;

	pthread_mutex_init(&counters->lock, NULL);
	store_find_latest(store, &counters->next_stem, NULL);
	*ret = counters;
	return 0;
}

void counters_free(struct counters *counters)
{
	free(counters);
}

/* cause_count if it is new. */
static size_t find_cause(const struct kind_sums *sums, const char *cause)
{
	size_t index = 0;

	while (index < sums->cause_count && strcmp(sums->lost[index].cause, cause) != 0)
		index++;
	return index;
}

static void count_loss(struct kind_sums *sums, const char *cause, uint64_t weight)
{
	if (find_cause(sums, cause) >= MAX_CAUSES || strlen(cause) > MAX_CAUSE_BYTES ||
	    cause[strspn(cause, "abcdefghijklmnopqrstuvwxyz0123456789_- ")])
		cause = OTHER_CAUSE;

	size_t index = find_cause(sums, cause);
	if (index == sums->cause_count)
		snprintf(sums->lost[sums->cause_count++].cause, sizeof(sums->lost[0].cause), "%s", cause);
	sums->lost[index].weight += (double)weight;
}

static void count_window(struct sums *sums, const struct metadata *metadata)
{
	sums->windows++;
	sums->recorded_ns += (double)metadata_length_ns(metadata);
	sums->cpu_ns += (double)metadata->daemon.cpu_ns;
	sums->kernel_cpu_ns += (double)metadata->kinds[KIND_CPU].kernel_cpu_ns;
	sums->accounted_cpu_ns += (double)metadata->kinds[KIND_CPU].accounted_cpu_ns;
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++) {
		sums->kinds[kind].is_on |= metadata->kinds[kind].is_on;
		sums->kinds[kind].total += (double)metadata->kinds[kind].total;
		ARRAY_FOREACH(loss, metadata->kinds[kind].lost)
			count_loss(&sums->kinds[kind], loss->name, loss->count);
	}
}

static int count_new_windows(struct counters *counters, const struct store *store, struct problem *problem)
{
	store_stems stems = { 0 };

	int err = store_list(store, counters->next_stem, 0, &stems, problem);
	for (size_t i = 0; !err && i < MIN(stems.count, MAX_WINDOWS_AT_ONCE); i++) {
		CLEANUP(metadata_free) struct metadata *metadata = NULL;
		if (stems.items[i] < counters->next_stem)
			continue;

		counters->next_stem = stems.items[i] + 1;
		if (store_read_metadata(store, stems.items[i], &metadata, NULL))
			counters->sums.unreadable_windows++;
		else
			count_window(&counters->sums, metadata);
	}
	free(stems.items);
	return err;
}

int counters_read(struct counters *counters, const struct store *store, struct sums *ret, struct problem *problem)
{
	pthread_mutex_lock(&counters->lock);
	int err = count_new_windows(counters, store, problem);
	if (!err)
		*ret = counters->sums;
	pthread_mutex_unlock(&counters->lock);
	return err;
}
