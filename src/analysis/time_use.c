#include "analysis/time_use.h"

#include <string.h>

#include "analysis/activity/call_tree.h"
#include "analysis/service.h"
#include "base/clock.h"

#define NOT_YET UINT32_MAX

struct adder {
	struct time_use *use;
	const struct profile *from;
	/* By the number of a frame in `from`. */
	uint32_t *frames;
	/* By the number of a label set in `from`, without a stack. One with no service is not made yet. */
	struct time_key *keys;
	ARRAY(uint32_t) stack;
};

int time_use_new(struct time_use **ret)
{
	CLEANUP(time_use_free) struct time_use *use = calloc(1, sizeof(*use));

	if (!use || profile_new(NULL, &use->stacks))
		return -ENOMEM;
	use->rows = TABLE_OF(struct time_key, struct time_sum);
	use->threads = TABLE_OF(uint64_t, bool);
	*ret = TAKE(use);
	return 0;
}

void time_use_free(struct time_use *use)
{
	if (!use)
		return;
	profile_free(use->stacks);
	intern_release(&use->texts);
	table_release(&use->rows);
	table_release(&use->threads);
	free(use);
}

size_t time_use_bytes(const struct time_use *use)
{
	return profile_bytes(use->stacks) + intern_bytes(&use->texts) + table_bytes(&use->rows) +
	       table_bytes(&use->threads);
}

static void adder_release_cleanup(struct adder *adder)
{
	free(adder->frames);
	free(adder->keys);
	free(adder->stack.items);
}

/* Without addresses, so that a function's stacks are one. */
static int copy_stack(struct adder *adder, struct stack stack, uint32_t *ret)
{
	if (ARRAY_RESERVE(adder->stack, stack.depth + 1))
		return -ENOMEM;
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t *copy = &adder->frames[stack.frames[i]];
		if (*copy == NOT_YET) {
			struct frame frame = profile_frame(adder->from, stack.frames[i]);
			struct frame bare = { .name = frame.name, .type = frame.type, .module = frame.module };
			if (profile_add_frame(adder->use->stacks, &bare, copy))
				return -ENOMEM;
		}
		adder->stack.items[i] = *copy;
	}
	return profile_add_stack(adder->use->stacks, adder->stack.items, stack.depth, ret);
}

static const char *label_of(const struct adder *adder, const struct sample *sample, enum label_id label)
{
	return profile_label(adder->from, sample->labels, label_names[label]);
}

static const char *keep(struct adder *adder, const char *text)
{
	return intern_string(&adder->use->texts, text ?: "");
}

static int read_labels(struct adder *adder, const struct sample *sample, bool has_waker, struct time_key *ret)
{
	const char *tid = label_of(adder, sample, LABEL_TID);
	uint64_t thread = hash_pair(hash_text(tid), hash_text(profile_description(adder->from)->host));

	*ret = (struct time_key){
		.service = keep(adder, service_of(adder->from, sample->labels).name),
		.process = keep(adder, label_of(adder, sample, LABEL_PROCESS)),
		.object = keep(adder, label_of(adder, sample, LABEL_OBJECT)),
		.activity = activity_find(label_of(adder, sample, LABEL_ACTIVITY)),
		.reason = reason_find(label_of(adder, sample, LABEL_REASON)),
		.evidence = evidence_find(label_of(adder, sample, LABEL_EVIDENCE)),
		.has_waker = has_waker,
		.is_goroutine = profile_description(adder->from)->kind == KIND_GOROUTINES,
	};
	if (!ret->service || !ret->process || !ret->object ||
	    (tid && !table_insert(&adder->use->threads, &thread, NULL)))
		return -ENOMEM;
	return 0;
}

static int make_key(struct adder *adder, const struct sample *sample, bool has_waker, struct time_key *ret)
{
	struct time_key *known = &adder->keys[sample->labels];

	if (!known->service && read_labels(adder, sample, has_waker, known))
		return -ENOMEM;
	memcpy(ret, known, sizeof(*ret));
	return copy_stack(adder, profile_stack(adder->from, sample->stack), &ret->stack);
}

static uint64_t add_saturating(uint64_t sum, uint64_t more)
{
	return MIN(MIN(sum, (uint64_t)INT64_MAX) + MIN(more, (uint64_t)INT64_MAX), (uint64_t)INT64_MAX);
}

static int add_profile(struct time_use *use, const struct profile *from, bool has_waker)
{
	CLEANUP(adder_release) struct adder adder = { .use = use, .from = from };
	const struct sample *samples = profile_samples(from);
	double us_per_weight = description_ns_per_weight(profile_description(from)) / NS_PER_US;
	struct time_key key = { 0 };

	adder.frames = reallocarray(NULL, profile_frame_count(from) + 1, sizeof(*adder.frames));
	adder.keys = calloc(profile_label_set_count(from), sizeof(*adder.keys));
	if (!adder.frames || !adder.keys)
		return -ENOMEM;
	memset(adder.frames, UINT8_MAX, profile_frame_count(from) * sizeof(*adder.frames));
	for (size_t i = 0; i < profile_sample_count(from); i++) {
		const struct sample *sample = &samples[i];
		uint64_t weight_us =
			(uint64_t)MIN((long double)sample->weight * us_per_weight + 0.5L, (long double)INT64_MAX);
		if ((!i || sample->stack != sample[-1].stack || sample->labels != sample[-1].labels) &&
		    make_key(&adder, sample, has_waker, &key))
			return -ENOMEM;
		if (!key.activity) {
			use->lost_us = add_saturating(use->lost_us, has_waker ? 0 : weight_us);
			continue;
		}

		/* Beside threads, the goroutines that sleep in their thousands would drown all other figures. */
		if (key.is_goroutine && key.activity == ACTIVITY_IDLE && use->kind != KIND_GOROUTINES)
			continue;

		struct time_sum *sum = table_insert(&use->rows, &key, NULL);
		if (!sum)
			return -ENOMEM;
		sum->weight_us = add_saturating(sum->weight_us, weight_us);
		sum->waits = add_saturating(sum->waits, sample->waits);
		sum->longest_us = MAX(sum->longest_us, sample->longest_us);
	}
	return 0;
}

static const struct profile *if_timed(const struct profile *profile)
{
	return profile && description_ns_per_weight(profile_description(profile)) > 0 ? profile : NULL;
}

static void add_description(struct time_use *use, const struct profile *main, bool is_first)
{
	struct description part = *profile_description(main);

	/* Only the circumstances are summed, so windows of any kind and rate go together. */
	part.kind = KIND_WALL;
	part.unit = UNIT_MICROSECONDS;
	part.decimals = part.rate_hz = part.period_ns = 0;
	part.event[0] = '\0';
	if (is_first || description_combine(&use->description, use->description.duration_ns, &part, part.duration_ns,
					    &use->description, NULL))
		use->description = part;
}

int time_use_add(struct time_use *use, struct profile *const profiles[KIND_COUNT], const struct profile *running)
{
	const struct profile *wall = if_timed(profiles[KIND_WALL]), *wakers = if_timed(profiles[KIND_WAKERS]);
	const struct profile *goroutines = if_timed(profiles[KIND_GOROUTINES]);
	const struct profile *waits = wall ?: if_timed(profiles[KIND_OFFCPU]) ?: wakers ?: if_timed(profiles[KIND_LOCKS]) ?: goroutines;
	const struct profile *work = wall ? NULL : if_timed(running) ?: if_timed(profiles[KIND_CPU]);

	if (!waits && !work)
		return -ENODATA;
	add_description(use, waits ?: work, !use->kind);
	if (waits || !use->has_waits)
		use->kind = profile_description(waits ?: work)->kind;
	use->has_waits |= waits != NULL;
	use->has_running |= wall || work;
	use->has_goroutines |= goroutines != NULL;
	use->has_wakers |= wakers != NULL;
	use->has_cpu_kind |= profiles[KIND_CPU] != NULL;

	int err = waits ? add_profile(use, waits, false) : 0;
	if (!err && goroutines && goroutines != waits)
		err = add_profile(use, goroutines, false);
	if (!err && work)
		err = add_profile(use, work, false);
	return err || !wakers ? err : add_profile(use, wakers, true);
}
