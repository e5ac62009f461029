#include "resolve/switch_outs.h"

#include <string.h>

#include "base/cleanup.h"

struct switch_out {
	struct stack_record *record;
	uint64_t seen_ns;
};

void switch_outs_init(struct switch_outs *outs)
{
	outs->by_tid = TABLE_OF(uint32_t, struct switch_out);
}

void switch_outs_release(struct switch_outs *outs)
{
	switch_outs_prune(outs, UINT64_MAX);
	table_release(&outs->by_tid);
}

void switch_outs_keep(struct switch_outs *outs, const struct stack_view *view, const struct unwind_stack *stack)
{
	const struct stack_record *record = view->record;
	size_t head_bytes = view->stack - (const uint8_t *)record, stack_bytes = stack ? stack->size : 0;
	struct switch_out *out = table_insert(&outs->by_tid, &record->origin.tid, NULL);
	struct stack_record *copy = out ? realloc(out->record, head_bytes + stack_bytes) : NULL;

	if (!copy)
		return;
	memcpy(copy, record, head_bytes);
	if (stack)
		memcpy((uint8_t *)copy + head_bytes, stack->bytes, stack_bytes);
	copy->stack_bytes = stack_bytes;
	copy->details_bytes = 0;
	*out = (struct switch_out){ copy, MAX(out->seen_ns, record->time_ns) };
}

struct stack_record *switch_outs_take(struct switch_outs *outs, const struct stack_record *wait)
{
	struct switch_out *out = table_find(&outs->by_tid, &wait->origin.tid);
	if (!out || !out->record)
		return NULL;

	/* A preemption begins a little before its switch. */
	uint64_t switch_ns = out->record->time_ns;
	return switch_ns >= wait->wait_start_ns && switch_ns <= wait->time_ns ? TAKE(out->record) : NULL;
}

void switch_outs_renew(struct switch_outs *outs, uint32_t tid, uint64_t time_ns)
{
	struct switch_out *out = table_find(&outs->by_tid, &tid);

	if (out)
		out->seen_ns = MAX(out->seen_ns, time_ns);
}

static bool drop_if_old(UNUSED const void *key, void *value, void *before_ns)
{
	struct switch_out *out = value;

	if (out->seen_ns >= *(uint64_t *)before_ns)
		return false;
	free(out->record);
	return true;
}

void switch_outs_prune(struct switch_outs *outs, uint64_t before_ns)
{
	table_remove_if(&outs->by_tid, drop_if_old, &before_ns);
}
