#include "runtime/python/splice.h"

#include "base/cleanup.h"

#define UNPLACED SIZE_MAX

void python_splice_release(struct splice *splice)
{
	free(splice->native.items);
	free(splice->result.items);
	free(splice->frames.items);
	free(splice->calls.items);
	*splice = (struct splice){ 0 };
}

static int read_calls(struct splice *splice, enum python_style style, struct python_record record)
{
	bool is_open = false;
	splice->frames.count = 0;
	splice->calls.count = 0;

	for (struct python_entry entry; python_record_next(&record, &entry);) {
		bool is_frame = entry.type == PYTHON_ITEM_FRAME;
		if ((!is_open || (is_frame && style == PYTHON_STYLE_FRAME_PER_CALL)) &&
		    ARRAY_PUSH(splice->calls,
			       (struct splice_call){ .first = splice->frames.count, .native_index = UNPLACED }))
			return -ENOMEM;
		if (is_frame && ARRAY_PUSH(splice->frames, entry.frame))
			return -ENOMEM;

		struct splice_call *call = &splice->calls.items[splice->calls.count - 1];
		call->count += is_frame;
		call->has_address = !is_frame;
		call->stack_address = is_frame ? 0 : entry.call.stack_address;
		is_open = is_frame;
	}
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

/* Before 3.11 frames and evaluators pair off, except that the innermost may be entering or leaving its frame. */
static void place_one_to_one(struct splice *splice, enum python_end end)
{
	size_t evaluators = 0;
	ARRAY_FOREACH(frame, splice->native)
		evaluators += frame->is_evaluator;
	ARRAY_FOREACH(call, splice->calls)
		call->native_index = UNPLACED;

	size_t innermost = find_evaluator(splice, 0, splice->native.count);
	bool both_whole = splice->native_is_whole && end == PYTHON_END_ROOT && evaluators;
	if (both_whole && evaluators < splice->calls.count)
		for (size_t i = 0; i <= splice->calls.count - evaluators; i++)
			splice->calls.items[i].native_index = innermost;
	place_in_order(splice, both_whole && evaluators == splice->calls.count + 1 ? innermost + 1 : 0);
}

static void emit(struct splice *splice, struct splice_frame frame)
{
	splice->result.items[splice->result.count++] = frame;
}

static void emit_all(struct splice *splice, enum python_end end)
{
	bool is_cut = end == PYTHON_END_TOO_DEEP || end == PYTHON_END_UNREADABLE;
	bool is_marked = is_cut && splice->calls.count;
	bool is_innermost = true;
	size_t next_call = 0;

	for (size_t i = 0; i <= splice->native.count; i++) {
		size_t first_call = next_call;
		size_t python_frames = 0;
		for (; next_call < splice->calls.count && splice->calls.items[next_call].native_index <= i;
		     next_call++) {
			const struct splice_call *call = &splice->calls.items[next_call];
			for (size_t frame = call->first; frame < call->first + call->count; frame++)
				emit(splice, (struct splice_frame){ SPLICE_PYTHON, i, splice->frames.items[frame] });
			python_frames += call->count;
			if (is_cut && next_call == splice->calls.count - 1)
				emit(splice, (struct splice_frame){ .type = SPLICE_MISSING });
		}
		if (i == splice->native.count)
			break;

		/* The innermost evaluator has no frame while it starts or ends. */
		bool is_evaluator = splice->native.items[i].is_evaluator;
		if (is_evaluator && next_call == first_call && !is_marked &&
		    !(is_innermost && end == PYTHON_END_ROOT)) {
			emit(splice, (struct splice_frame){ .type = SPLICE_MISSING });
			is_marked = true;
		}
		if (!is_evaluator || !python_frames)
			emit(splice, (struct splice_frame){ .type = SPLICE_NATIVE, .native_index = i });
		is_innermost &= !is_evaluator;
	}
}

int python_splice(struct splice *splice, enum python_style style, struct python_record record)
{
	splice->result.count = 0;
	if (read_calls(splice, style, record) ||
	    ARRAY_RESERVE(splice->result, splice->native.count + splice->frames.count + 1))
		return -ENOMEM;

	place_by_address(splice);
	if (style == PYTHON_STYLE_FRAME_PER_CALL)
		place_one_to_one(splice, record.end);
	else
		place_in_order(splice, 0);
	emit_all(splice, record.end);
	return 0;
}
