#include "resolve/stack_parts.h"

#include <string.h>

#include "base/cleanup.h"

void stack_parts_release(struct stack_parts *parts)
{
	stack_parts_prune(parts, UINT64_MAX);
	free(parts->partial.items);
}

/* A sample can interrupt the copy of the same thread's wait, so the time is part of the key. */
static struct partial_stack *find(struct stack_parts *parts, uint32_t tid, uint64_t time_ns)
{
	ARRAY_FOREACH(partial, parts->partial)
		if (partial->tid == tid && partial->time_ns == time_ns)
			return partial;
	return NULL;
}

void stack_parts_add(struct stack_parts *parts, const struct stack_part_record *part)
{
	if (part->index == 0 &&
	    ARRAY_PUSH(parts->partial, (struct partial_stack){ .tid = part->tid, .time_ns = part->time_ns }))
		return;

	struct partial_stack *partial = find(parts, part->tid, part->time_ns);
	if (!partial || partial->part_count != part->index)
		return;

	partial->bytes.count = (partial->part_count + 1) * STACK_PART_BYTES;
	if (ARRAY_RESERVE(partial->bytes, STACK_PART_BYTES))
		return;
	memcpy(partial->bytes.items + partial->bytes.count, part->bytes, STACK_PART_BYTES);
	partial->part_count++;
}

struct unwind_stack stack_parts_join(struct stack_parts *parts, const struct stack_view *view, void **ret_joined)
{
	const struct stack_record *record = view->record;
	struct unwind_stack stack = { record->stack_address, view->stack, record->stack_bytes };
	struct partial_stack *partial = record->stack_parts ? find(parts, record->origin.tid, record->time_ns) : NULL;

	if (!partial || !partial->part_count || stack.size > STACK_PART_BYTES)
		return stack;

	*ret_joined = partial->bytes.items;
	stack.bytes = memcpy(partial->bytes.items + STACK_PART_BYTES - stack.size, view->stack, stack.size);
	stack.size += partial->part_count * STACK_PART_BYTES;
	*partial = parts->partial.items[--parts->partial.count];
	return stack;
}

void stack_parts_prune(struct stack_parts *parts, uint64_t before_ns)
{
	size_t kept = 0;

	ARRAY_FOREACH(partial, parts->partial) {
		if (partial->time_ns < before_ns)
			free(partial->bytes.items);
		else
			parts->partial.items[kept++] = *partial;
	}
	parts->partial.count = kept;
}
