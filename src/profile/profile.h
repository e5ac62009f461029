/* A profile: weighted samples, each with a stack, a set of labels and a time.
 * Frames, stacks and label sets are kept once and numbered from 0. Every string is copied in and made printable
 * UTF-8, and stays valid and in place until profile_free(). A call that fails leaves the profile usable.
 * A const profile may be read from several threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/intern.h"
#include "profile/description.h"
#include "profile/frame.h"

/* The daemon's keys are in profile/labels.h. */
struct label {
	const char *key;
	const char *value;
};

#define PROFILE_NO_LABELS 0
#define PROFILE_MAX_LABELS 64

struct stack {
	/* Root first, without the frames of description.group_by. */
	const uint32_t *frames;
	size_t depth;
};

struct sample {
	uint32_t stack;
	uint32_t labels;
	/* The weight is spread evenly over `span` seconds from this Unix second. A second of 0 means no known time;
	 * a span of 0 is taken as 1. */
	uint32_t second;
	uint32_t span;
	uint64_t weight;
	/* How many waits began in it, and the whole length of the longest wait that it has a part of. Both are 0 where
	 * the weight is not waiting, or the source did not say. Equal samples add the first and keep the larger second.
	 */
	uint64_t waits;
	uint64_t longest_us;
};

struct profile;

/* description may be NULL. */
int profile_new(const struct description *description, struct profile **ret);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

const struct description *profile_description(const struct profile *profile);
struct description *profile_edit_description(struct profile *profile);

int profile_add_frame(struct profile *profile, const struct frame *frame, uint32_t *ret_id);
/* A frame with only a name, given as folded text shows it: "schedule_[k]". The text need not end in a NUL. */
int profile_add_folded_frame(struct profile *profile, const char *text, size_t length, uint32_t *ret_id);
int profile_add_stack(struct profile *profile, const uint32_t *frames, size_t depth, uint32_t *ret_id);

/* In any order. A label whose value is NULL or "" is left out. -E2BIG past PROFILE_MAX_LABELS. */
int profile_add_labels(struct profile *profile, const struct label *labels, size_t count, uint32_t *ret_id);

/* A weight of 0 adds nothing. -EOVERFLOW if the total would pass 64 bits. */
int profile_add_sample(struct profile *profile, const struct sample *sample);

/* Frames, stacks and label sets stay. */
void profile_clear_samples(struct profile *profile);

/* `index` is into profile_samples(), whose order stays. */
void profile_set_sample_labels(struct profile *profile, size_t index, uint32_t labels);

/* Sorts the samples by stack, labels and time, and merges equal ones. Adding does so too, now and then. */
void profile_compact(struct profile *profile);

/* Multiplies every weight, carrying what rounding leaves so that the total is right. Or -EOVERFLOW, and no change. */
int profile_scale(struct profile *profile, long double factor);

size_t profile_frame_count(const struct profile *profile);
struct frame profile_frame(const struct profile *profile, uint32_t id);

struct stack profile_stack(const struct profile *profile, uint32_t id);

size_t profile_label_set_count(const struct profile *profile);
/* Returns how many there are. They are sorted by key. */
size_t profile_labels(const struct profile *profile, uint32_t id, struct label ret[PROFILE_MAX_LABELS]);
/* NULL if the set has no such key. */
const char *profile_label(const struct profile *profile, uint32_t id, const char *key);

/* Valid until the next change. Equal samples may appear more than once, unless profile_compact() came last. */
const struct sample *profile_samples(const struct profile *profile);
size_t profile_sample_count(const struct profile *profile);

uint64_t profile_total(const struct profile *profile);

/* Whether it has no labels, and no frame has more than a name and a type. */
bool profile_is_flat(const struct profile *profile);

/* The memory it holds. */
size_t profile_bytes(const struct profile *profile);
