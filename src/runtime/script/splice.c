#include "runtime/script/splice.h"

#include "base/cleanup.h"

#define UNPLACED SIZE_MAX

void splice_release(struct splice *splice)
{
	free(splice->native.items);
	free(splice->result.items);
	free(splice->frames.items);
	free(splice->calls.items);
	*splice = (struct splice){ 0 };
}

/* NULL without memory. */
static struct splice_call *open_call(struct splice *splice)
{
	bool is_open = splice->calls.count && splice->calls.items[splice->calls.count - 1].is_open;

	if (!is_open && ARRAY_PUSH(splice->calls, (struct splice_call){ .first = splice->frames.count,
									.is_open = true,
									.native_index = UNPLACED }))
		return NULL;
	return &splice->calls.items[splice->calls.count - 1];
}

int splice_add_frame(struct splice *splice, uint64_t handle)
{
	struct splice_call *call = open_call(splice);
	if (!call || ARRAY_PUSH(splice->frames, handle))
		return -ENOMEM;

	call->count++;
	return 0;
}

int splice_end_call(struct splice *splice, const uint32_t *stack_address)
{
	struct splice_call *call = open_call(splice);
	if (!call)
		return -ENOMEM;

	call->is_open = false;
	call->has_address = stack_address;
	call->stack_address = stack_address ? *stack_address : 0;
	return 0;
}

static bool holds(const struct splice_native *frame, uint32_t stack_address)
{
	return frame->sp && frame->cfa > frame->sp && (uint32_t)(stack_address - frame->sp) < frame->cfa - frame->sp;
}

/* This also finds the evaluator's parts that have no symbol: its cold half, or a tail-called instruction. */
static void place_by_address(struct splice *splice)
{
	size_t next = 0;
	ARRAY_FOREACH(call, splice->calls) {
		for (size_t i = next; call->has_address && i < splice->native.count; i++) {
			if (holds(&splice->native.items[i], call->stack_address)) {
				splice->native.items[i].is_evaluator = true;
				call->native_index = i;
				next = i + 1;
				break;
			}
		}
	}
}

static size_t find_evaluator(const struct splice *splice, size_t from, size_t end)
{
	while (from < end && !splice->native.items[from].is_evaluator)
		from++;
	return MIN(from, end);
}

/* Gives each call that has no place the next evaluator, from that native frame on, that keeps the calls in order. */
static void place_in_order(struct splice *splice, size_t next)
{
	struct splice_call *calls = splice->calls.items;
	size_t placed = 0;

	for (size_t i = 0; i < splice->calls.count; i++) {
		while (placed < splice->calls.count && (placed < i || calls[placed].native_index == UNPLACED))
			placed++;
		size_t end = placed < splice->calls.count ? calls[placed].native_index : splice->native.count;
		size_t index = placed == i ? end : find_evaluator(splice, next, end);

		/* Nothing comes before the root. */
		if (index == splice->native.count && splice->native_is_whole)
			index = i ? calls[i - 1].native_index : 0;
		calls[i].native_index = index;
		next = index + 1;
	}
}

/* Calls and evaluators pair off, except that the innermost may be entering or leaving its frame. */
static void place_one_to_one(struct splice *splice, enum splice_end end)
{
	size_t evaluators = 0;
	ARRAY_FOREACH(frame, splice->native)
		evaluators += frame->is_evaluator;
	ARRAY_FOREACH(call, splice->calls)
		call->native_index = UNPLACED;

	size_t innermost = find_evaluator(splice, 0, splice->native.count);
	bool both_whole = splice->native_is_whole && end == SPLICE_END_ROOT && evaluators;
	if (both_whole && evaluators < splice->calls.count)
		for (size_t i = 0; i <= splice->calls.count - evaluators; i++)
			splice->calls.items[i].native_index = innermost;
	place_in_order(splice, both_whole && evaluators == splice->calls.count + 1 ? innermost + 1 : 0);
}

static void emit(struct splice *splice, struct splice_frame frame)
{
	splice->result.items[splice->result.count++] = frame;
}

static void emit_all(struct splice *splice, enum splice_end end, unsigned rules)
{
	bool is_cut = end == SPLICE_END_CUT;
	bool needs_no_mark =
		(is_cut && splice->calls.count) || (end == SPLICE_END_ROOT && rules & SPLICE_SPARE_EVALUATORS);
	bool is_innermost = true;
	size_t next_call = 0;

	for (size_t i = 0; i <= splice->native.count; i++) {
		size_t first_call = next_call;
		size_t frame_count = 0;
		for (; next_call < splice->calls.count && splice->calls.items[next_call].native_index <= i;
		     next_call++) {
			const struct splice_call *call = &splice->calls.items[next_call];
			for (size_t frame = call->first; frame < call->first + call->count; frame++)
				emit(splice,
				     (struct splice_frame){ SPLICE_INTERPRETED, i, splice->frames.items[frame] });
			frame_count += call->count;
			if (is_cut && next_call == splice->calls.count - 1)
				emit(splice, (struct splice_frame){ .type = SPLICE_MISSING });
		}
		if (i == splice->native.count)
			break;

		/* The innermost evaluator has no frame while it starts or ends. */
		bool is_evaluator = splice->native.items[i].is_evaluator;
		if (is_evaluator && next_call == first_call && !needs_no_mark &&
		    !(is_innermost && end == SPLICE_END_ROOT)) {
			emit(splice, (struct splice_frame){ .type = SPLICE_MISSING });
			needs_no_mark = true;
		}
		if (!is_evaluator || !frame_count)
			emit(splice, (struct splice_frame){ .type = SPLICE_NATIVE, .native_index = i });
		is_innermost &= !is_evaluator;
	}
}

int splice_join(struct splice *splice, enum splice_end end, unsigned rules)
{
	splice->result.count = 0;
	if (ARRAY_RESERVE(splice->result, splice->native.count + splice->frames.count + 1))
		return -ENOMEM;

	place_by_address(splice);
	if (rules & SPLICE_BY_COUNT)
		place_one_to_one(splice, end);
	else
		place_in_order(splice, 0);
	emit_all(splice, end, rules);
	return 0;
}
