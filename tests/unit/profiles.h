/* Profiles from and to bytes in memory, for tests. */
#pragma once

#include <errno.h>
#include <string.h>

#include "format/format.h"
#include "profile/merge.h"
#include "unit.h"

struct bytes {
	char *data;
	size_t size;
};

static inline void bytes_release_cleanup(struct bytes *bytes)
{
	free(bytes->data);
}

static inline int read_bytes(const void *data, size_t size, struct format_result *ret, struct problem *problem)
{
	CLEANUP(fclose) FILE *stream = fmemopen((void *)data, size, "r");
	assert_non_null(stream);
	return format_read(stream, NULL, ret, problem);
}

static inline int write_bytes(const struct profile *profile, const char *suffix, struct bytes *ret)
{
	CLEANUP(fclose) FILE *stream = open_memstream(&ret->data, &ret->size);
	assert_non_null(stream);
	return format_write(format_find(suffix), profile, stream);
}

static inline struct profile *profile_of(const char *folded)
{
	struct format_result result = { 0 };
	assert_int_equal(read_bytes(folded, strlen(folded), &result, NULL), 0);
	return result.profile;
}

static inline void assert_folded(const struct profile *profile, const char *expected)
{
	CLEANUP(bytes_release) struct bytes text = { 0 };
	assert_int_equal(write_bytes(profile, ".folded", &text), 0);
	assert_string_equal(text.data, expected);
}

/* `stack` is as in a folded line. The sample gives the time and the weight. */
static inline int add_sample(struct profile *profile, const char *process, const char *thread, const char *stack,
			     struct sample sample)
{
	const struct label labels[] = { { "thread", thread }, { "process", process } };
	uint32_t frames[16];
	size_t depth = 0;

	int err = profile_add_labels(profile, labels, LENGTH(labels), &sample.labels);
	while (!err && *stack) {
		size_t length = strcspn(stack, ";");
		err = profile_add_folded_frame(profile, stack, length, &frames[depth++]);
		stack += length + !!stack[length];
	}
	if (!err)
		err = profile_add_stack(profile, frames, depth, &sample.stack);
	return err ? err : profile_add_sample(profile, &sample);
}
