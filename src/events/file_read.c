/* A block's tables are only indexed at first. A stack is put together when an event that is taken needs it, so a search
 * for a few long waits does not pay for the stacks of all the samples. */
#include <string.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/reader.h"
#include "events/file.h"
#include "events/layout.h"

/* The sum of two times fits in 63 bits of nanoseconds. */
#define MAX_TIME_US (INT64_MAX / 2 / NS_PER_US)
/* What all the blocks of one file may unpack to, and give. */
#define FILE_MAX_UNPACKED_BYTES (2 * BLOCK_MAX_UNPACKED_BYTES)
#define FILE_MAX_EVENTS (4 * (uint64_t)BLOCK_MAX_ITEMS)

/* In these, `copy` is the number in the events being made, plus 1; or 0 until it is needed. */
struct stored_frame {
	uint32_t type, name, module, file, line, copy;
	bool is_wanted;
};

struct stored_labels {
	/* Into decoder.label_strings: a key and a value for each. */
	uint32_t first, count, copy;
};

struct stored_call {
	/* Counted from 1; 0 is the root. */
	uint32_t caller;
	uint32_t frame, depth;
	/* It or a caller has the frame that the query asks for. */
	bool is_wanted;
};

struct stored_thread {
	uint32_t pid, tid, first_context, contexts, spans, samples, copy;
};

struct stored_context {
	uint32_t thread, labels, call, copy;
	struct span_habits habits;
};

struct allowance {
	uint64_t bytes, events, frames;
};

struct decoder {
	struct events *into;
	const struct event_query *query;
	struct allowance *allowance;
	struct reader columns[COLUMN_COUNT];
	/* The first error. After it every number reads as 0, and loops end. */
	int error;
	const char *host;
	uint64_t start_us;

	ARRAY(const char *) strings;
	ARRAY(uint32_t) label_strings;
	ARRAY(struct stored_labels) label_sets;
	ARRAY(struct stored_frame) frames;
	ARRAY(struct stored_call) calls;
	ARRAY(struct stored_thread) threads;
	ARRAY(struct stored_context) contexts;
	ARRAY(uint32_t) stack;
};

static void decoder_release_cleanup(struct decoder *decoder)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		free((void *)decoder->columns[i].bytes);
	free(decoder->strings.items);
	free(decoder->label_strings.items);
	free(decoder->label_sets.items);
	free(decoder->frames.items);
	free(decoder->calls.items);
	free(decoder->threads.items);
	free(decoder->contexts.items);
	free(decoder->stack.items);
}

static uint64_t fail(struct decoder *decoder, int err)
{
	decoder->error = decoder->error ?: err;
	return 0;
}

#define PUSH(decoder, array, ...)                                                                                      \
	((decoder)->array.count >= BLOCK_MAX_ITEMS ? fail(decoder, -EBADMSG)                                           \
						   : fail(decoder, ARRAY_PUSH((decoder)->array, __VA_ARGS__)))

static inline uint64_t take(struct decoder *decoder, enum column column, uint64_t max)
{
	struct reader *reader = &decoder->columns[column];
	uint64_t value = reader_short_leb128(reader, false);

	return reader->failed || value > max || decoder->error ? fail(decoder, -EBADMSG) : value;
}

/* `base` plus a signed difference. */
static inline uint64_t take_from(struct decoder *decoder, enum column column, uint64_t base, uint64_t max)
{
	uint64_t value = base + reader_short_leb128(&decoder->columns[column], true);
	return decoder->columns[column].failed || value > max || decoder->error ? fail(decoder, -EBADMSG) : value;
}

static bool has_more(const struct decoder *decoder, enum column column)
{
	return !decoder->error && reader_left(&decoder->columns[column]);
}

static uint32_t take_string(struct decoder *decoder, enum column column)
{
	uint64_t number = take(decoder, column, decoder->strings.count);
	if (number || decoder->error)
		return number - 1;

	const char *text = reader_string(&decoder->columns[COLUMN_STRINGS]);
	if (!text)
		return fail(decoder, -EBADMSG);
	PUSH(decoder, strings, text);
	return decoder->strings.count - 1;
}

static void read_coverage(struct decoder *decoder)
{
	uint32_t host = take_string(decoder, COLUMN_COVERAGE);

	if (!has_more(decoder, COLUMN_COVERAGE)) {
		fail(decoder, -EBADMSG);
		return;
	}
	decoder->host = decoder->strings.items[host];
	for (size_t count = 0; has_more(decoder, COLUMN_COVERAGE); count++) {
		struct event_coverage coverage = { .start_ns = take(decoder, COLUMN_COVERAGE, INT64_MAX) };
		coverage.end_ns = take(decoder, COLUMN_COVERAGE, INT64_MAX);
		coverage.contents = take(decoder, COLUMN_COVERAGE, UINT32_MAX);
		coverage.sample_period_ns = take(decoder, COLUMN_COVERAGE, INT64_MAX);
		coverage.step_ns = take(decoder, COLUMN_COVERAGE, INT64_MAX);
		coverage.threshold_ns = take(decoder, COLUMN_COVERAGE, INT64_MAX);
		coverage.target_tid = take(decoder, COLUMN_COVERAGE, UINT32_MAX);
		if (!count)
			decoder->start_us = coverage.start_ns / NS_PER_US;
		if (coverage.end_ns < coverage.start_ns || !decoder->allowance->events--)
			fail(decoder, -EBADMSG);
		if (!decoder->error)
			fail(decoder, ARRAY_PUSH(decoder->into->coverage, coverage));
	}
}

static void read_labels(struct decoder *decoder)
{
	while (has_more(decoder, COLUMN_LABELS)) {
		struct stored_labels set = { .first = decoder->label_strings.count,
					     .count = take(decoder, COLUMN_LABELS, PROFILE_MAX_LABELS) };
		for (uint32_t i = 0; i < 2 * set.count; i++) {
			uint32_t text = take_string(decoder, COLUMN_LABELS);
			PUSH(decoder, label_strings, text);
		}
		PUSH(decoder, label_sets, set);
	}
}

static uint32_t take_frame(struct decoder *decoder)
{
	uint64_t number = take(decoder, COLUMN_CALLS, decoder->frames.count);
	if (number)
		return number - 1;

	struct stored_frame frame = { .type = take(decoder, COLUMN_FRAMES, FRAME_TYPE_COUNT - 1) };
	frame.name = take_string(decoder, COLUMN_FRAMES);
	frame.module = take_string(decoder, COLUMN_FRAMES);
	frame.file = take_string(decoder, COLUMN_FRAMES);
	frame.line = take(decoder, COLUMN_FRAMES, UINT32_MAX);
	frame.is_wanted = !decoder->error && decoder->query->frame &&
			  event_frame_is_named(decoder->strings.items[frame.name], decoder->query->frame);
	PUSH(decoder, frames, frame);
	return decoder->frames.count - 1;
}

static uint32_t depth_of(const struct decoder *decoder, uint32_t call)
{
	return call ? decoder->calls.items[call - 1].depth : 0;
}

static bool is_wanted(const struct decoder *decoder, uint32_t call)
{
	return call && decoder->calls.items[call - 1].is_wanted;
}

static uint32_t take_stack(struct decoder *decoder)
{
	uint64_t back = take(decoder, COLUMN_CONTEXTS, decoder->calls.count);
	uint32_t call = back ? decoder->calls.count + 1 - back : 0;

	for (uint64_t left = take(decoder, COLUMN_CONTEXTS, BLOCK_MAX_ITEMS); left && !decoder->error; left--) {
		struct stored_call next = { call, take_frame(decoder), depth_of(decoder, call) + 1,
					    is_wanted(decoder, call) };
		next.is_wanted |= !decoder->error && decoder->frames.items[next.frame].is_wanted;
		PUSH(decoder, calls, next);
		call = decoder->calls.count;
	}
	return call;
}

static void read_threads(struct decoder *decoder)
{
	uint64_t labels = 0;

	while (has_more(decoder, COLUMN_THREADS)) {
		struct stored_thread thread = { .pid = take(decoder, COLUMN_THREADS, UINT32_MAX),
						.first_context = decoder->contexts.count };
		thread.tid = take_from(decoder, COLUMN_THREADS, thread.pid, UINT32_MAX);
		thread.contexts = take(decoder, COLUMN_THREADS, BLOCK_MAX_ITEMS);
		thread.spans = take(decoder, COLUMN_THREADS, BLOCK_MAX_ITEMS);
		thread.samples = take(decoder, COLUMN_THREADS, BLOCK_MAX_ITEMS);
		if (__builtin_sub_overflow(decoder->allowance->events, thread.spans + thread.samples,
					   &decoder->allowance->events))
			fail(decoder, -EBADMSG);

		for (uint32_t i = 0; i < thread.contexts && !decoder->error; i++) {
			labels = take_from(decoder, COLUMN_CONTEXTS, labels, decoder->label_sets.count);
			struct stored_context context = { .thread = decoder->threads.count,
							  .labels = labels - 1,
							  .call = take_stack(decoder) };
			if (!labels)
				fail(decoder, -EBADMSG);
			PUSH(decoder, contexts, context);
		}
		PUSH(decoder, threads, thread);
	}
}

static int copy_stack(struct decoder *decoder, uint32_t call, uint32_t *ret_stack)
{
	const char **strings = decoder->strings.items;
	size_t depth = depth_of(decoder, call);

	if (__builtin_sub_overflow(decoder->allowance->frames, depth, &decoder->allowance->frames))
		return -EBADMSG;
	if (ARRAY_RESERVE(decoder->stack, depth))
		return -ENOMEM;
	for (size_t i = depth; i--; call = decoder->calls.items[call - 1].caller) {
		struct stored_frame *stored = &decoder->frames.items[decoder->calls.items[call - 1].frame];
		if (!stored->copy) {
			struct frame frame = { .name = strings[stored->name],
					       .type = stored->type,
					       .line = stored->line,
					       .file = strings[stored->file],
					       .module = strings[stored->module] };
			if (__builtin_sub_overflow(decoder->allowance->bytes,
						   strlen(frame.name) + strlen(frame.file) + strlen(frame.module),
						   &decoder->allowance->bytes))
				return -EBADMSG;
			if (profile_add_frame(decoder->into->profile, &frame, &stored->copy))
				return -ENOMEM;
			stored->copy++;
		}
		decoder->stack.items[i] = stored->copy - 1;
	}
	return profile_add_stack(decoder->into->profile, decoder->stack.items, depth, ret_stack);
}

static int copy_labels(struct decoder *decoder, struct stored_labels *set, uint32_t *ret_labels)
{
	if (!set->copy) {
		struct label labels[PROFILE_MAX_LABELS];
		for (size_t i = 0; i < set->count; i++) {
			const uint32_t *pair = decoder->label_strings.items + set->first + 2 * i;
			labels[i] = (struct label){ decoder->strings.items[pair[0]], decoder->strings.items[pair[1]] };
			if (__builtin_sub_overflow(decoder->allowance->bytes,
						   strlen(labels[i].key) + strlen(labels[i].value),
						   &decoder->allowance->bytes))
				return -EBADMSG;
		}
		if (profile_add_labels(decoder->into->profile, labels, set->count, &set->copy))
			return -ENOMEM;
		set->copy++;
	}
	*ret_labels = set->copy - 1;
	return 0;
}

static int copy_context(struct decoder *decoder, struct stored_context *stored)
{
	struct stored_thread *thread = &decoder->threads.items[stored->thread];
	struct event_context context;

	if (!thread->copy) {
		if (events_add_thread(decoder->into, decoder->host, thread->pid, thread->tid, &thread->copy))
			return -ENOMEM;
		thread->copy++;
	}
	context.thread = thread->copy - 1;
	int err = copy_stack(decoder, stored->call, &context.stack)
			  ?: copy_labels(decoder, &decoder->label_sets.items[stored->labels], &context.labels)
			  ?: events_add_context(decoder->into, context, &stored->copy);
	stored->copy += !err;
	return err;
}

/* `number` counts from 1, and 0 is none. */
static uint32_t context_for(struct decoder *decoder, uint32_t number)
{
	if (!number || decoder->error)
		return NO_CONTEXT;

	struct stored_context *stored = &decoder->contexts.items[number - 1];
	if (!stored->copy)
		fail(decoder, copy_context(decoder, stored));
	return stored->copy - 1;
}

/* The event has the file's numbers of its contexts. */
static void offer(struct decoder *decoder, const struct stored_thread *thread, struct event *event)
{
	if (decoder->error || !event_query_takes(decoder->query, event))
		return;
	/* A later piece of a wait tells its end, whatever stack it has. */
	if (decoder->query->frame && !(event->flags & EVENT_BEGAN_EARLIER) &&
	    !is_wanted(decoder, decoder->contexts.items[event->context - 1].call))
		return;
	event->context = context_for(decoder, event->context);
	event->queued = context_for(decoder, event->queued);
	event->waker = context_for(decoder, event->waker);
	event->thread = thread->copy - 1;
	if (!decoder->error)
		fail(decoder, ARRAY_PUSH(decoder->into->list, *event));
}

static void read_weights(struct decoder *decoder, struct event *event, uint64_t blocked_us, uint64_t queued_us)
{
	uint64_t sum = take(decoder, COLUMN_SPAN_WEIGHTS, 2 * (uint64_t)UINT32_MAX);

	event->queued_weight = take_from(decoder, COLUMN_SPAN_WEIGHTS,
					 expected_queued_weight(sum, blocked_us, queued_us), MIN(sum, UINT32_MAX));
	event->weight = sum - event->queued_weight;
}

static void read_span(struct decoder *decoder, const struct stored_thread *thread, uint64_t *last_us)
{
	uint64_t kind = take(decoder, COLUMN_SPAN_KINDS, UINT8_MAX),
		 own = take(decoder, COLUMN_SPAN_KINDS, thread->contexts);
	if (!own) {
		fail(decoder, -EBADMSG);
		return;
	}
	struct span_habits *habits = &decoder->contexts.items[thread->first_context + own - 1].habits;
	if (kind & SPAN_NEW_QUEUED) {
		uint64_t queued = take(decoder, COLUMN_SPAN_KINDS, thread->contexts);
		habits->queued = queued ? thread->first_context + queued : 0;
	}
	if (kind & SPAN_NEW_WAKER)
		habits->waker = take(decoder, COLUMN_SPAN_KINDS, decoder->contexts.count);

	enum event_type type = kind & SPAN_TYPE_MASK;
	uint64_t start_us = take_from(decoder, COLUMN_SPAN_GAPS, *last_us, MAX_TIME_US);
	uint64_t wake_us =
		start_us + (type <= EVENT_RUN ? take(decoder, COLUMN_SPAN_LENGTHS, MAX_TIME_US - start_us) : 0);
	uint64_t end_us = wake_us + (type <= EVENT_RUN ? take(decoder, COLUMN_SPAN_QUEUES, MAX_TIME_US - wake_us) : 0);
	struct event event = {
		.start_ns = start_us * NS_PER_US,
		.wake_ns = wake_us * NS_PER_US,
		.end_ns = end_us * NS_PER_US,
		.context = thread->first_context + own,
		.queued = habits->queued,
		.waker = habits->waker,
		.type = type,
		.flags = kind >> SPAN_FLAGS_SHIFT,
	};
	if (type == EVENT_WAIT && (event.flags & EVENT_IS_SAMPLED))
		read_weights(decoder, &event, wake_us - start_us, end_us - wake_us);
	*last_us = type == EVENT_WAIT ? end_us : start_us;
	offer(decoder, thread, &event);
}

static void read_samples(struct decoder *decoder, const struct stored_thread *thread)
{
	uint64_t time_us = decoder->start_us, newest = 0, weight = 1;

	for (uint32_t i = 0; i < thread->samples && !decoder->error; i++) {
		uint64_t code = take(decoder, COLUMN_SAMPLE_CONTEXTS, UINT32_MAX), own = code >> 1 ?: ++newest;
		if (code & 1)
			weight = take(decoder, COLUMN_SAMPLE_CONTEXTS, UINT32_MAX);
		if (own > thread->contexts)
			fail(decoder, -EBADMSG);
		time_us = take_from(decoder, COLUMN_SAMPLE_GAPS, time_us, MAX_TIME_US);

		struct event event = { .context = thread->first_context + own, .weight = weight, .type = EVENT_SAMPLE };
		event.start_ns = event.wake_ns = event.end_ns = time_us * NS_PER_US;
		offer(decoder, thread, &event);
	}
}

static bool wants_samples(const struct event_query *query)
{
	return !query->types || (query->types & (1 << EVENT_SAMPLE));
}

static bool wants_spans(const struct event_query *query)
{
	return query->types != 1 << EVENT_SAMPLE;
}

DEFINE_CLEANUP(ZSTD_DCtx *, ZSTD_freeDCtx)

static int unpack_column(struct decoder *decoder, ZSTD_DCtx *unpacker, const void *packed, size_t packed_size,
			 struct reader *ret)
{
	/* The values that stand for an error are larger than any allowance. */
	uint64_t size = ZSTD_getFrameContentSize(packed, packed_size);
	if (__builtin_sub_overflow(decoder->allowance->bytes, size, &decoder->allowance->bytes))
		return -EBADMSG;

	void *bytes = malloc(size + 1);
	if (!bytes)
		return -ENOMEM;
	*ret = reader_of(bytes, size);
	return ZSTD_decompressDCtx(unpacker, bytes, size, packed, packed_size) == size ? 0 : -EBADMSG;
}

/* Columns beyond ours are a later version's additions. */
static int unpack(struct decoder *decoder, ZSTD_DCtx *unpacker, struct reader *file)
{
	uint64_t count = reader_uleb128(file);
	int err = count < COLUMN_COUNT ? -EBADMSG : 0;

	for (uint64_t column = 0; column < count && !err; column++) {
		uint64_t size = reader_uleb128(file);
		const void *packed = reader_bytes(file, size);
		bool is_needed = column < COLUMN_SPAN_KINDS ||
				 (column < COLUMN_SAMPLE_GAPS ? wants_spans(decoder->query)
							      : column < COLUMN_COUNT && wants_samples(decoder->query));
		if (file->failed)
			return -EBADMSG;
		if (size && is_needed)
			err = unpack_column(decoder, unpacker, packed, size, &decoder->columns[column]);
	}
	return err;
}

static int read_block(struct decoder *decoder)
{
	read_coverage(decoder);
	read_labels(decoder);
	read_threads(decoder);
	ARRAY_FOREACH(thread, decoder->threads) {
		uint64_t last_us = decoder->start_us;
		for (uint32_t i = 0; wants_spans(decoder->query) && i < thread->spans && !decoder->error; i++)
			read_span(decoder, thread, &last_us);
		if (wants_samples(decoder->query))
			read_samples(decoder, thread);
	}
	return decoder->error;
}

int event_file_decode(const struct event_file *file, const struct event_query *query, struct events *into,
		      struct problem *problem)
{
	static const struct event_query everything;
	struct allowance allowance = { FILE_MAX_UNPACKED_BYTES, FILE_MAX_EVENTS, BLOCK_MAX_FRAMES };
	struct reader reader = reader_of(file->bytes, file->size);
	CLEANUP(ZSTD_freeDCtx) ZSTD_DCtx *unpacker = ZSTD_createDCtx();
	int err = unpacker ? 0 : -ENOMEM;

	while (!err && (reader_left(&reader) || !reader.position)) {
		CLEANUP(decoder_release)
		struct decoder decoder = { .into = into, .query = query ?: &everything, .allowance = &allowance };
		const char *magic = reader_bytes(&reader, BLOCK_MAGIC_BYTES);
		if (!magic || memcmp(magic, BLOCK_MAGIC, BLOCK_MAGIC_BYTES) != 0)
			return problem_set(problem, -EBADMSG, "it is not a file of events, or is damaged");
		if (reader_uleb128(&reader) > BLOCK_VERSION)
			return problem_set(problem, -EBADMSG, "its format is newer than %d; upgrade ebprof",
					   BLOCK_VERSION);
		err = unpack(&decoder, unpacker, &reader) ?: read_block(&decoder);
	}
	return err ? problem_set(problem, err, err == -ENOMEM ? "out of memory" : "it is damaged or cut short") : 0;
}
