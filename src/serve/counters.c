#include "serve/counters.h"

#include <pthread.h>
#include <string.h>

/* Causes come from files, and each becomes a time series. */
#define MAX_CAUSES 64
#define MAX_CAUSE_BYTES 64
#define OTHER_CAUSE "other"
/* The rest waits for the next scrape. */
#define MAX_WINDOWS_AT_ONCE 20000

struct counters {
	pthread_mutex_t lock;
	json_t *sums;
	/* Windows named from here on have not been counted. */
	uint64_t next_stem;
};

int counters_new(const struct store *store, struct counters **ret)
{
	struct counters *counters = malloc(sizeof(*counters));
	if (!counters)
		return -ENOMEM;

	*counters = (struct counters){ .lock = PTHREAD_MUTEX_INITIALIZER, .sums = json_object() };
	if (!counters->sums) {
		counters_free(counters);
		return -ENOMEM;
	}
	store_find_latest(store, &counters->next_stem, NULL);
	*ret = counters;
	return 0;
}

void counters_free(struct counters *counters)
{
	if (counters)
		json_decref(counters->sums);
	free(counters);
}

/* NULL when out of memory, on which add() then fails. */
static json_t *child(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static int add(json_t *object, const char *key, uint64_t amount)
{
	double sum = json_number_value(json_object_get(object, key)) + (double)amount;
	return json_object_set_new(object, key, json_real(sum));
}

static int count_kind(json_t *sums, const json_t *figures)
{
	json_t *lost = json_object_get(figures, "lost"), *lost_sums = child(sums, "lost"), *weight;
	const char *cause;

	int failed = add(sums, "total", metadata_count(figures, "total"));
	json_object_foreach(lost, cause, weight) {
		bool fits = json_object_get(lost_sums, cause) ||
			    (json_object_size(lost_sums) < MAX_CAUSES && strlen(cause) <= MAX_CAUSE_BYTES &&
			     !cause[strspn(cause, "abcdefghijklmnopqrstuvwxyz0123456789_- ")]);
		failed |= add(lost_sums, fits ? cause : OTHER_CAUSE, metadata_count(lost, cause));
	}
	return failed;
}

static int count_window(json_t *sums, const json_t *metadata)
{
	uint64_t start_ns = metadata_count(metadata, "start_ns"), end_ns = metadata_count(metadata, "end_ns");

	int failed = add(sums, "windows", 1);
	failed |= add(sums, "recorded_ns", end_ns > start_ns ? end_ns - start_ns : 0);
	failed |= add(child(sums, "daemon"), "cpu_ns", metadata_count(json_object_get(metadata, "daemon"), "cpu_ns"));
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++)
		if (metadata_kind(metadata, kind))
			failed |= count_kind(child(child(sums, "kinds"), kind_info(kind)->name),
					     metadata_kind(metadata, kind));
	return failed ? -ENOMEM : 0;
}

static int count_new_windows(struct counters *counters, const struct store *store, struct problem *problem)
{
	store_stems stems = { 0 };

	int err = store_list(store, counters->next_stem, 0, &stems, problem);
	for (size_t i = 0; !err && i < MIN(stems.count, MAX_WINDOWS_AT_ONCE); i++) {
		CLEANUP(json_decref) json_t *metadata = NULL;
		if (stems.items[i] < counters->next_stem)
			continue;

		counters->next_stem = stems.items[i] + 1;
		if (store_read_metadata(store, stems.items[i], &metadata, NULL))
			err = add(counters->sums, "unreadable", 1) ? -ENOMEM : 0;
		else
			err = count_window(counters->sums, metadata);
	}
	free(stems.items);
	return err;
}

int counters_read(struct counters *counters, const struct store *store, json_t **ret, struct problem *problem)
{
	pthread_mutex_lock(&counters->lock);
	int err = count_new_windows(counters, store, problem);
	json_t *copy = err ? NULL : json_deep_copy(counters->sums);
	pthread_mutex_unlock(&counters->lock);

	if (!copy)
		return err ? err : -ENOMEM;
	*ret = copy;
	return 0;
}
