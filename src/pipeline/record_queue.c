#include "pipeline/record_queue.h"

#include "base/clock.h"
#include "base/units.h"
#include "pipeline/unwinders.h"

/* A buffer that a burst has grown past this is given back. */
#define KEPT_BUFFER_BYTES (2 * MIB)

/* Opening a large file takes this long on a busy machine, and is no reason to give a process up. */
#define LEAST_PATIENCE_NS (200 * NS_PER_MS)

/* Waking the unwinders costs about as much as a few dozen stacks. The most keeps the turn for some milliseconds. */
#define LEAST_EARLY_STACKS 256
#define MOST_EARLY_STACKS 2048

struct queued_record {
	struct job job;
	struct record_queue *queue;
	struct queued_record *next;
	/* One for the queue and one for the lane, whose job may still be running when the record has been charged. */
	unsigned references;

	struct record_buffer *buffer;
	const struct stack_record *record;
	struct unwind_stack stack;
	/* The bytes of `stack`, if it came in parts. */
	void *joined;
	struct early_unwind *early;

	struct window_weights *weights;
	struct trace trace;
	bool has_begun;
	bool is_resolved;
};

struct record_buffer *record_buffer_new(struct record_queue *queue)
{
	struct record_buffer *buffer = malloc(sizeof(*buffer));

	if (!buffer)
		return NULL;
	*buffer = (struct record_buffer){ .queue = queue, .batch = queue->spare, .references = 1 };
	queue->spare = (struct feed_batch){ 0 };
	return buffer;
}

struct record_buffer *record_buffer_adopt(struct record_queue *queue, void *bytes)
{
	struct record_buffer *buffer = malloc(sizeof(*buffer));

	if (buffer)
		*buffer = (struct record_buffer){ .queue = queue, .batch.bytes.items = bytes, .references = 1 };
	return buffer;
}

void record_buffer_count(struct record_buffer *buffer)
{
	buffer->held_bytes = buffer->batch.bytes.count;
	buffer->queue->held_bytes += buffer->held_bytes;
}

void record_buffer_unref(struct record_buffer *buffer)
{
	if (!buffer || --buffer->references)
		return;

	struct record_queue *queue = buffer->queue;
	queue->held_bytes -= buffer->held_bytes;
	buffer->batch.bytes.count = 0;
	size_t capacity = buffer->batch.bytes.capacity;
	if (!queue->spare.bytes.items && capacity && capacity <= KEPT_BUFFER_BYTES)
		queue->spare = buffer->batch;
	else
		free(buffer->batch.bytes.items);
	free(buffer);
}

static void forget_early(struct queued_record *queued)
{
	queued->queue->held_bytes -= early_unwind_bytes(queued->early);
	free(TAKE(queued->early));
}

static void unref(struct queued_record *queued)
{
	if (--queued->references)
		return;
	if (queued->joined)
		queued->queue->held_bytes -= queued->stack.size;
	free(queued->joined);
	forget_early(queued);
	record_buffer_unref(queued->buffer);
	free(queued);
}

void record_queue_release(struct record_queue *queue)
{
	for (struct queued_record *queued = queue->first, *next; queued; queued = next) {
		next = queued->next;
		unref(queued);
	}
	stack_parts_release(&queue->stack_parts);
	free(queue->spare.bytes.items);
}

static void set_trace(struct queued_record *queued, struct trace trace)
{
	queued->trace = trace;
	queued->is_resolved = true;
	queued->queue->unresolved--;
}

static void resolve(struct job *job)
{
	struct queued_record *queued = (struct queued_record *)job;
	struct stack_view view = stack_view_of(queued->record);
	struct trace trace = TRACE_LOST;

	queued->has_begun = true;
	view.early = queued->early;
	if (window_weights_bytes(queued->weights) < queued->weights->max_bytes) {
		CLEANUP(stack_table_free) struct stack_table *stacks = stack_table_ref(queued->weights->stacks);
		trace = resolver_trace(queued->queue->resolver, stacks, &view,
				       view.record->flags & STACK_COPIED ? &queued->stack : NULL);
	}
	forget_early(queued);
	if (!job->is_given_up)
		set_trace(queued, trace);
}

static void give_up(struct job *job)
{
	struct queued_record *queued = (struct queued_record *)job;
	struct stack_view view = stack_view_of(queued->record);

	set_trace(queued, resolver_trace_kernel(queued->queue->resolver, queued->weights->stacks, &view));
	queued->queue->given_up++;
}

static void finish(struct job *job)
{
	unref((struct queued_record *)job);
}

static const struct job_type resolving = { resolve, give_up, finish };

static struct lane_key lane_of(const struct stack_record *record)
{
	return (struct lane_key){ LANE_PROCESS, record->origin.pid };
}

static void charge(const struct queued_record *queued)
{
	struct accounts *accounts = queued->queue->accounts;

	if (queued->weights)
		accounts_charge(accounts, queued->weights, queued->record, &queued->trace);
	else
		live_blocks_note_block(&accounts->live_blocks, (const void *)queued->record);
}

static struct window_weights *window_of(const struct record_queue *queue, const struct stack_record *record)
{
	struct window_weights *weights = accounts_window(queue->accounts, record->window_start_ns, record->window_slot);

	return weights == queue->sealed ? queue->accounts->windows[1] : weights;
}

void record_queue_add(struct record_queue *queue, struct record_buffer *buffer, const void *record)
{
	enum record_type type = *(const uint8_t *)record;
	if (type == RECORD_STACK_PART) {
		stack_parts_add(&queue->stack_parts, record);
		return;
	}

	struct queued_record made = {
		.job.type = &resolving,
		.queue = queue,
		.references = 1,
		.buffer = buffer,
		.record = record,
		.weights = type == RECORD_STACK ? window_of(queue, record) : NULL,
		.trace = TRACE_LOST,
		.is_resolved = type != RECORD_STACK,
	};
	struct queued_record *queued = malloc(sizeof(*queued));
	if (!queued) {
		charge(&made);
		return;
	}

	*queued = made;
	*(queue->first ? &queue->last->next : &queue->first) = queued;
	queue->last = queued;
	queue->first_unoffered = queue->first_unoffered ?: queued;
	queue->added++;
	buffer->references++;
	if (queued->is_resolved)
		return;

	struct stack_view view = stack_view_of(record);
	queued->stack = stack_parts_join(&queue->stack_parts, &view, &queued->joined);
	queue->held_bytes += queued->joined ? queued->stack.size : 0;
	queued->references++;
	queue->unresolved++;
	lanes_add(queue->lanes, lane_of(record), &queued->job);
}

static bool may_unwind_early(const struct queued_record *queued)
{
	return !queued->is_resolved && !queued->has_begun && (queued->record->flags & STACK_COPIED) &&
	       queued->record->origin.source != SOURCE_PARKED;
}

void record_queue_unwind_early(struct record_queue *queue, struct unwinders *unwinders)
{
	if (queue->unresolved < LEAST_EARLY_STACKS || !queue->first_unoffered)
		return;

	CLEANUP(free) struct unwinding *work = malloc(MOST_EARLY_STACKS * sizeof(*work));
	size_t count = 0;
	if (!work)
		return;

	for (struct queued_record *queued; count < MOST_EARLY_STACKS && (queued = queue->first_unoffered);) {
		queue->first_unoffered = queued->next;
		if (may_unwind_early(queued))
			work[count++] =
				(struct unwinding){ stack_view_of(queued->record), &queued->stack, &queued->early };
	}
	unwinders_run(unwinders, work, count);
	for (size_t i = 0; i < count; i++)
		queue->held_bytes += early_unwind_bytes(*work[i].result);
}

void record_queue_charge(struct record_queue *queue)
{
	while (queue->first && queue->first->is_resolved) {
		struct queued_record *queued = queue->first;
		queue->first = queued->next;
		if (queue->first_unoffered == queued)
			queue->first_unoffered = queued->next;
		queue->charged++;
		charge(queued);
		unref(queued);
	}
}

bool record_queue_is_full(const struct record_queue *queue)
{
	return queue->first && queue->held_bytes >= queue->max_bytes;
}

/* The oldest record holds all later ones in memory. Its process is at fault if it is blocked, or if most of the records
 * that wait to be resolved are its own. Otherwise the daemon is too slow for all, and the kernel's ring takes the load.
 */
bool record_queue_unblock(struct record_queue *queue)
{
	if (!queue->first || queue->first->is_resolved ||
	    clock_monotonic_ns() - queue->first->job.added_ns < LEAST_PATIENCE_NS)
		return false;

	struct lane_key lane = lane_of(queue->first->record);
	size_t own = lanes_length(queue->lanes, lane);
	bool holds_up_others = queue->unresolved < queue->added - queue->charged;
	return holds_up_others && (lanes_is_blocked(queue->lanes, lane) || own > queue->unresolved / 2) &&
	       lanes_give_up_lane(queue->lanes, lane);
}
