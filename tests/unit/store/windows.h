/* Windows whose content is known beforehand. */
#pragma once

#include "base/clock.h"
#include "scratch.h"
#include "store/store.h"
#include "store/writer.h"

/* 2024-03-01T12:00:00Z */
#define NOON_NS (UINT64_C(1709294400) * NS_PER_SECOND)
#define NOON_STEM "2024-03-01/20240301T120000.000Z"
#define MINUTE_NS (60 * NS_PER_SECOND)
#define HOUR_NS (60 * MINUTE_NS)
#define PATIENCE_NS MINUTE_NS

/* Stack i of `stacks` is "main;f<first + i>" in the process "app", weighs i + 1, and falls in the first second. */
static inline struct window make_window(uint64_t start_ns, uint64_t length_ns, int first, int stacks)
{
	uint64_t total = (uint64_t)stacks * (stacks + 1) / 2;
	struct window window = { 0 };

	assert_int_equal(metadata_new(&window.metadata), 0);
	*window.metadata = (struct metadata){
		.format = 1,
		.start_ns = start_ns,
		.end_ns = start_ns + length_ns,
		.host = "box",
		.rate_hz = 100,
		.kinds[KIND_CPU] = { .is_on = true,
				     .unit = "samples",
				     .total = total,
				     .taken = total,
				     .has_quality = true,
				     .whole_share = 1,
				     .named_share = 1 },
		.has_daemon = true,
		.daemon = { .cpu_ns = 5, .rss_bytes = 7 },
	};
	assert_int_equal(ARRAY_PUSH(window.metadata->group_by, "process"), 0);

	struct description description = metadata_describe(window.metadata, KIND_CPU);
	assert_int_equal(profile_new(&description, &window.profiles[KIND_CPU]), 0);

	struct profile *profile = window.profiles[KIND_CPU];
	for (int i = 0; i < stacks; i++) {
		char name[32];
		snprintf(name, sizeof(name), "f%d", first + i);
		uint32_t frames[2];
		struct sample sample = { .second = start_ns / NS_PER_SECOND, .span = 1, .weight = i + 1 };
		assert_false(profile_add_frame(profile, &(struct frame){ .name = "main" }, &frames[0]) ||
			     profile_add_frame(profile, &(struct frame){ .name = name }, &frames[1]) ||
			     profile_add_stack(profile, frames, 2, &sample.stack) ||
			     profile_add_labels(profile, &(struct label){ "process", "app" }, 1, &sample.labels) ||
			     profile_add_sample(profile, &sample));
	}
	return window;
}

static inline struct writer *open_writer(const char *path, struct writer_settings settings)
{
	struct writer *writer = NULL;
	assert_int_equal(writer_open(path, &settings, &writer, NULL), 0);
	return writer;
}

/* A minute of weight 6. */
static inline void write_minute(struct writer *writer, uint64_t start_ns)
{
	struct window window = make_window(start_ns, MINUTE_NS, 0, 3);
	writer_submit(writer, &window);
	assert_int_equal(writer_flush(writer, PATIENCE_NS, NULL), 0);
}

static inline uint64_t stored_total(const char *path, const struct profile_filter *filter)
{
	CLEANUP(store_free) struct store *store = NULL;
	CLEANUP(profile_free) struct profile *sum = NULL;
	assert_int_equal(store_open(path, &store, NULL), 0);
	assert_int_equal(store_sum(store, KIND_CPU, filter, &sum, NULL), 0);
	return profile_total(sum);
}

static inline void assert_says(const struct problem *problem, const char *words)
{
	if (!strstr(problem->text, words))
		fail_msg("\"%s\" lacks \"%s\"", problem->text, words);
}
