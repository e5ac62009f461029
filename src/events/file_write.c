#include <string.h>
#include <zstd.h>

#include "base/clock.h"
#include "events/file.h"
#include "events/layout.h"

#define PACKING_LEVEL 3
#define MAX_NUMBER_BYTES 10

typedef ARRAY(uint8_t) byte_array;

struct call_key {
	uint32_t caller, frame;
};

struct encoder {
	const struct events *events;
	byte_array columns[COLUMN_COUNT];
	uint64_t start_us;
	/* Once set it stays, so the functions that write need not be checked one by one. */
	int error;

	struct intern strings;
	/* The numbers in the file, from 1; 0 for what has not been written. */
	uint32_t *frame_numbers, *label_numbers, *context_numbers;
	uint32_t frame_count, label_count;
	uint64_t depth_sum;
	struct table calls;
	/* Contexts in the file's order, and where each thread's begin. */
	uint32_t *order;
	size_t *thread_starts;
	struct span_habits *habits;
};

static void encoder_release_cleanup(struct encoder *encoder)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		free(encoder->columns[i].items);
	intern_release(&encoder->strings);
	table_release(&encoder->calls);
	free(encoder->frame_numbers);
	free(encoder->label_numbers);
	free(encoder->context_numbers);
	free(encoder->order);
	free(encoder->thread_starts);
	free(encoder->habits);
}

static void put_bytes(struct encoder *encoder, byte_array *to, const void *bytes, size_t size)
{
	if (ARRAY_RESERVE(*to, size)) {
		encoder->error = -ENOMEM;
		return;
	}
	memcpy(to->items + to->count, bytes, size);
	to->count += size;
}

static void put_into(struct encoder *encoder, byte_array *to, uint64_t value)
{
	if (ARRAY_RESERVE(*to, MAX_NUMBER_BYTES)) {
		encoder->error = -ENOMEM;
		return;
	}
	for (; value >= LEB_MORE; value >>= LEB_BITS)
		to->items[to->count++] = value | LEB_MORE;
	to->items[to->count++] = value;
}

static void put(struct encoder *encoder, enum column column, uint64_t value)
{
	put_into(encoder, &encoder->columns[column], value);
}

static void put_signed(struct encoder *encoder, enum column column, int64_t value)
{
	uint8_t bytes[MAX_NUMBER_BYTES];
	size_t size = 0;

	for (; value < -LEB_SIGN || value >= LEB_SIGN; value >>= LEB_BITS)
		bytes[size++] = value | LEB_MORE;
	bytes[size++] = value & (LEB_MORE - 1);
	put_bytes(encoder, &encoder->columns[column], bytes, size);
}

/* 0 stands for the next string that has not been used, so first uses cost next to nothing. */
static void put_string(struct encoder *encoder, enum column column, const char *text)
{
	size_t known = intern_count(&encoder->strings), length = strlen(text);
	uint32_t number = 0;

	if (intern_add(&encoder->strings, text, length, &number))
		encoder->error = -ENOMEM;
	else if (number == known)
		put_bytes(encoder, &encoder->columns[COLUMN_STRINGS], text, length + 1);
	put(encoder, column, number == known ? 0 : number + 1);
}

static void write_coverage(struct encoder *encoder)
{
	const struct events *events = encoder->events;

	encoder->start_us = events->coverage.items[0].start_ns / NS_PER_US;
	put_string(encoder, COLUMN_COVERAGE, events->threads.count ? events->threads.items[0].host : "");
	ARRAY_FOREACH(coverage, events->coverage) {
		const uint64_t values[] = { coverage->start_ns,         coverage->end_ns,  coverage->contents,
					    coverage->sample_period_ns, coverage->step_ns, coverage->threshold_ns,
					    coverage->target_tid };
		for (size_t i = 0; i < LENGTH(values); i++)
			put(encoder, COLUMN_COVERAGE, values[i]);
	}
}

static void note_use(struct encoder *encoder, uint32_t context, uint32_t *used, size_t *count)
{
	if (context == NO_CONTEXT || encoder->context_numbers[context])
		return;
	encoder->context_numbers[context] = 1;
	encoder->thread_starts[encoder->events->contexts.items[context].thread + 2]++;
	used[(*count)++] = context;
}

/* Only contexts in use are written: by thread, and within one in the order of their first use. */
static int order_contexts(struct encoder *encoder)
{
	const struct events *events = encoder->events;
	CLEANUP(free) uint32_t *used = calloc(events->contexts.count + 1, sizeof(*used));
	size_t count = 0, *starts = encoder->thread_starts;

	if (!used)
		return -ENOMEM;
	ARRAY_FOREACH(event, events->list)
		if (event->type == EVENT_SAMPLE)
			note_use(encoder, event->context, used, &count);
	ARRAY_FOREACH(event, events->list) {
		note_use(encoder, event->context, used, &count);
		note_use(encoder, event->queued, used, &count);
		note_use(encoder, event->waker, used, &count);
	}
	for (size_t thread = 0; thread < events->threads.count; thread++)
		starts[thread + 2] += starts[thread + 1];
	for (size_t i = 0; i < count; i++) {
		size_t place = starts[events->contexts.items[used[i]].thread + 1]++;
		encoder->order[place] = used[i];
		encoder->context_numbers[used[i]] = place + 1;
	}
	return 0;
}

static void write_labels(struct encoder *encoder, size_t context_count)
{
	for (size_t i = 0; i < context_count; i++) {
		uint32_t set = encoder->events->contexts.items[encoder->order[i]].labels;
		struct label labels[PROFILE_MAX_LABELS];
		if (encoder->label_numbers[set])
			continue;

		size_t count = profile_labels(encoder->events->profile, set, labels);
		encoder->label_numbers[set] = ++encoder->label_count;
		put(encoder, COLUMN_LABELS, count);
		for (size_t label = 0; label < count; label++) {
			put_string(encoder, COLUMN_LABELS, labels[label].key);
			put_string(encoder, COLUMN_LABELS, labels[label].value);
		}
	}
}

static void write_call(struct encoder *encoder, uint32_t id)
{
	put(encoder, COLUMN_CALLS, encoder->frame_numbers[id]);
	if (encoder->frame_numbers[id])
		return;

	struct frame frame = profile_frame(encoder->events->profile, id);
	encoder->frame_numbers[id] = ++encoder->frame_count;
	put(encoder, COLUMN_FRAMES, frame.type);
	put_string(encoder, COLUMN_FRAMES, frame.name);
	put_string(encoder, COLUMN_FRAMES, frame.module);
	put_string(encoder, COLUMN_FRAMES, frame.file);
	put(encoder, COLUMN_FRAMES, frame.line);
}

/* Stacks form a tree of calls. A stack is the deepest call that is known already, and the new ones below it. */
static void write_stack(struct encoder *encoder, struct stack stack)
{
	struct call_key key = { 0 };
	size_t known = 0;

	for (; known < stack.depth; known++) {
		key.frame = stack.frames[known];
		const uint32_t *call = table_find(&encoder->calls, &key);
		if (!call)
			break;
		key.caller = *call;
	}
	encoder->depth_sum += stack.depth;
	put(encoder, COLUMN_CONTEXTS, key.caller ? encoder->calls.count + 1 - key.caller : 0);
	put(encoder, COLUMN_CONTEXTS, stack.depth - known);
	for (; known < stack.depth; known++) {
		key.frame = stack.frames[known];
		uint32_t *call = table_insert(&encoder->calls, &key, NULL);
		if (!call) {
			encoder->error = -ENOMEM;
			return;
		}
		key.caller = *call = encoder->calls.count;
		write_call(encoder, key.frame);
	}
}

static uint32_t number_of(const struct encoder *encoder, uint32_t context)
{
	return context == NO_CONTEXT ? 0 : encoder->context_numbers[context];
}

/* `before` is how many contexts the threads before this one have. */
static void write_span(struct encoder *encoder, const struct event *event, size_t before, uint64_t *last_us)
{
	uint64_t start_us = event->start_ns / NS_PER_US, wake_us = event->wake_ns / NS_PER_US;
	uint32_t context = number_of(encoder, event->context);
	struct span_habits *habits = &encoder->habits[context - 1];
	struct span_habits now = { number_of(encoder, event->queued), number_of(encoder, event->waker) };

	put(encoder, COLUMN_SPAN_KINDS,
	    event->type | (now.queued != habits->queued ? SPAN_NEW_QUEUED : 0) |
		    (now.waker != habits->waker ? SPAN_NEW_WAKER : 0) | event->flags << SPAN_FLAGS_SHIFT);
	put(encoder, COLUMN_SPAN_KINDS, context - before);
	if (now.queued != habits->queued)
		put(encoder, COLUMN_SPAN_KINDS, now.queued ? now.queued - before : 0);
	if (now.waker != habits->waker)
		put(encoder, COLUMN_SPAN_KINDS, now.waker);
	*habits = now;

	put_signed(encoder, COLUMN_SPAN_GAPS, (int64_t)(start_us - *last_us));
	*last_us = event->type == EVENT_WAIT ? event->end_ns / NS_PER_US : start_us;
	if (event->type <= EVENT_RUN) {
		put(encoder, COLUMN_SPAN_LENGTHS, wake_us - start_us);
		put(encoder, COLUMN_SPAN_QUEUES, event->end_ns / NS_PER_US - wake_us);
	}
	if (event->type == EVENT_WAIT && (event->flags & EVENT_IS_SAMPLED)) {
		put(encoder, COLUMN_SPAN_WEIGHTS, (uint64_t)event->weight + event->queued_weight);
		/* Its parts are mostly weighted by their lengths, and then this is 0 or close to it. */
		put_signed(encoder, COLUMN_SPAN_WEIGHTS,
			   (int64_t)event->queued_weight -
				   (int64_t)expected_queued_weight((uint64_t)event->weight + event->queued_weight,
								   wake_us - start_us, *last_us - wake_us));
	}
}

struct sample_state {
	uint64_t last_us;
	uint32_t newest_context;
	uint32_t weight;
};

static void write_sample(struct encoder *encoder, const struct event *event, size_t before, struct sample_state *state)
{
	uint32_t context = number_of(encoder, event->context) - before;
	bool is_next = context == state->newest_context + 1, has_new_weight = event->weight != state->weight;

	put_signed(encoder, COLUMN_SAMPLE_GAPS, (int64_t)(event->start_ns / NS_PER_US - state->last_us));
	put(encoder, COLUMN_SAMPLE_CONTEXTS, (uint64_t)(is_next ? 0 : context) << 1 | has_new_weight);
	if (has_new_weight)
		put(encoder, COLUMN_SAMPLE_CONTEXTS, event->weight);
	*state = (struct sample_state){ event->start_ns / NS_PER_US, state->newest_context + is_next, event->weight };
}

static void write_thread(struct encoder *encoder, size_t number, uint32_t *newest_labels)
{
	const struct events *events = encoder->events;
	const struct event_thread *thread = &events->threads.items[number];
	size_t before = encoder->thread_starts[number], end = encoder->thread_starts[number + 1], samples = 0;
	struct sample_state state = { .last_us = encoder->start_us, .weight = 1 };
	uint64_t last_us = encoder->start_us;

	for (size_t i = before; i < end; i++) {
		const struct event_context *context = &events->contexts.items[encoder->order[i]];
		uint32_t labels = encoder->label_numbers[context->labels];
		put_signed(encoder, COLUMN_CONTEXTS, (int64_t)labels - *newest_labels);
		*newest_labels = labels;
		write_stack(encoder, profile_stack(events->profile, context->stack));
	}
	for (size_t i = 0; i < thread->count; i++) {
		const struct event *event = &events->list.items[thread->first + i];
		samples += event->type == EVENT_SAMPLE;
		if (event->type == EVENT_SAMPLE)
			write_sample(encoder, event, before, &state);
		else
			write_span(encoder, event, before, &last_us);
	}
	put(encoder, COLUMN_THREADS, thread->pid);
	put_signed(encoder, COLUMN_THREADS, (int64_t)thread->tid - thread->pid);
	put(encoder, COLUMN_THREADS, end - before);
	put(encoder, COLUMN_THREADS, thread->count - samples);
	put(encoder, COLUMN_THREADS, samples);
}

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)

static void pack_column(struct encoder *encoder, ZSTD_CCtx *packer, const byte_array *column, byte_array *to)
{
	size_t room = ZSTD_compressBound(column->count);
	CLEANUP(free) void *packed = column->count ? malloc(room) : NULL;
	size_t size = packed ? ZSTD_compress2(packer, packed, room, column->items, column->count) : 0;

	if (column->count && (!packed || ZSTD_isError(size))) {
		encoder->error = -ENOMEM;
		return;
	}
	put_into(encoder, to, size);
	if (size)
		put_bytes(encoder, to, packed, size);
}

static int pack(struct encoder *encoder, struct event_file *ret)
{
	CLEANUP(ZSTD_freeCCtx) ZSTD_CCtx *packer = ZSTD_createCCtx();
	byte_array block = { 0 };
	size_t unpacked = 0;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		unpacked += encoder->columns[i].count;
	if (unpacked > BLOCK_MAX_UNPACKED_BYTES || encoder->depth_sum > BLOCK_MAX_FRAMES ||
	    MAX(encoder->calls.count, intern_count(&encoder->strings)) > BLOCK_MAX_ITEMS)
		return -E2BIG;
	if (!packer)
		return -ENOMEM;

	ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, PACKING_LEVEL);
	ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, true);
	put_bytes(encoder, &block, BLOCK_MAGIC, BLOCK_MAGIC_BYTES);
	put_into(encoder, &block, BLOCK_VERSION);
	put_into(encoder, &block, COLUMN_COUNT);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		pack_column(encoder, packer, &encoder->columns[i], &block);
	if (encoder->error)
		free(block.items);
	else
		*ret = (struct event_file){ block.items, block.count };
	return encoder->error;
}

int event_file_encode(const struct events *events, struct event_file *ret)
{
	size_t contexts = events->contexts.count + 1;
	uint32_t newest_labels = 0;
	CLEANUP(encoder_release)
	struct encoder encoder = {
		.events = events,
		.calls = TABLE_OF(struct call_key, uint32_t),
		.frame_numbers = calloc(profile_frame_count(events->profile) + 1, sizeof(uint32_t)),
		.label_numbers = calloc(profile_label_set_count(events->profile), sizeof(uint32_t)),
		.context_numbers = calloc(contexts, sizeof(uint32_t)),
		.order = calloc(contexts, sizeof(uint32_t)),
		.thread_starts = calloc(events->threads.count + 2, sizeof(size_t)),
		.habits = calloc(contexts, sizeof(struct span_habits)),
	};

	if (!events->coverage.count)
		return -EINVAL;
	if (events->list.count > BLOCK_MAX_ITEMS || contexts > BLOCK_MAX_ITEMS)
		return -E2BIG;
	if (!encoder.frame_numbers || !encoder.label_numbers || !encoder.context_numbers || !encoder.order ||
	    !encoder.thread_starts || !encoder.habits || order_contexts(&encoder))
		return -ENOMEM;

	/* Strings get their numbers in this order, which the reader repeats. */
	write_coverage(&encoder);
	write_labels(&encoder, encoder.thread_starts[events->threads.count]);
	for (size_t thread = 0; thread < events->threads.count; thread++)
		if (encoder.thread_starts[thread] < encoder.thread_starts[thread + 1])
			write_thread(&encoder, thread, &newest_labels);
	return encoder.error ?: pack(&encoder, ret);
}
