#include "account/live_blocks.h"

#include "kernel/uprobes.h"

struct block_key {
	struct block_id id;
	/* The start of the window in which it was freed, if an earlier one is still open; its address may be reused. */
	uint64_t freed_in_ns;
};

struct block {
	struct origin origin;
	struct window_weights *weights;
	struct trace trace;
	uint64_t weight;
	/* Only in the table `resized`: the rest of the key under which `blocks` may still hold it. */
	uint64_t freed_in_ns;
};

struct carrying {
	struct processes *processes;
	struct programs *programs;
	struct window_weights *from;
	struct window_weights *to;
};

void live_blocks_init(struct live_blocks *live)
{
	*live = (struct live_blocks){ TABLE_OF(uint32_t, struct block), TABLE_OF(uint32_t, struct block),
				      TABLE_OF(struct block_key, struct block) };
}

void live_blocks_release(struct live_blocks *live)
{
	table_release(&live->calls);
	table_release(&live->resized);
	table_release(&live->blocks);
}

static void keep(struct table *table, const void *key, struct block block)
{
	struct block *slot = table_insert(table, key, NULL);

	if (slot) {
		*slot = block;
	} else {
		block.weights->figures[KIND_ALLOC].taken += block.weight;
		block.weights->figures[KIND_ALLOC].lost[LOST_MEMORY] += block.weight;
	}
}

static bool take(struct table *table, const void *key, struct block *ret)
{
	const struct block *found = table_find(table, key);

	if (found)
		*ret = *found;
	return found && table_remove(table, key);
}

void live_blocks_note_call(struct live_blocks *live, struct window_weights *weights, const struct stack_record *record,
			   const struct trace *trace)
{
	keep(&live->calls, &record->origin.tid, (struct block){ record->origin, weights, *trace, record->weight, 0 });
}

static void free_block(struct live_blocks *live, const struct block_record *record)
{
	struct block_key key = { record->block, 0 };
	struct block block;

	if (record->type == RECORD_BLOCK_RESIZING)
		table_remove(&live->resized, &record->tid);
	if (!take(&live->blocks, &key, &block))
		return;
	if (block.weights->start_ns < record->window_start_ns) {
		key.freed_in_ns = record->window_start_ns;
		keep(&live->blocks, &key, block);
	}

	struct block *resized =
		record->type == RECORD_BLOCK_RESIZING ? table_insert(&live->resized, &record->tid, NULL) : NULL;
	if (resized) {
		*resized = block;
		resized->freed_in_ns = key.freed_in_ns;
	}
}

static void undo_free(struct live_blocks *live, const struct block_record *record)
{
	struct block block;

	if (!take(&live->resized, &record->tid, &block))
		return;
	table_remove(&live->blocks, &(struct block_key){ record->block, block.freed_in_ns });
	keep(&live->blocks, &(struct block_key){ record->block, 0 }, block);
}

void live_blocks_note_block(struct live_blocks *live, const struct block_record *record)
{
	struct block block;

	if (record->type == RECORD_BLOCK_KEPT)
		undo_free(live, record);
	else if (record->type != RECORD_BLOCK_MADE)
		free_block(live, record);
	else if (take(&live->calls, &record->tid, &block))
		keep(&live->blocks, &(struct block_key){ record->block, 0 }, block);
}

void live_blocks_charge(struct live_blocks *live, struct window_weights *weights)
{
	TABLE_FOREACH(struct block, block, &live->blocks) {
		if (block->weights != weights)
			continue;
		struct charge charge = {
			.kind = KIND_ALLOC, .origin = &block->origin, .trace = &block->trace, .stacks = 1
		};
		window_weights_charge(weights, &charge, weights->end_ns - 1, block->weight);
		weights->figures[KIND_ALLOC].taken += block->weight;
	}
}

static bool has_program_ended(struct processes *processes, const struct origin *origin)
{
	const struct process *process = processes_find(processes, origin->pid, FOREVER - 1);

	return !process || (process->start_ns && (process->start_ns != origin->process_start_ns ||
						  process->exec_count != origin->exec_count));
}

/* Returns whether the block is to be dropped. */
static bool carry(UNUSED const void *key, void *value, void *context)
{
	const struct carrying *carrying = context;
	struct block *block = value;

	if (block->weights != carrying->from)
		return false;
	if (has_program_ended(carrying->processes, &block->origin))
		return true;
	block->trace = trace_copy(&block->trace, carrying->from->stacks, carrying->to->stacks);
	block->weights = carrying->to;
	return false;
}

static bool carry_block(const void *key, void *value, void *context)
{
	const struct carrying *carrying = context;
	const struct block_key *block = key;

	if (block->freed_in_ns)
		return block->freed_in_ns <= carrying->to->start_ns || carry(key, value, context);
	if (!carry(key, value, context))
		return false;
	uprobes_forget_block(carrying->programs, &block->id);
	return true;
}

void live_blocks_carry_over(struct live_blocks *live, struct processes *processes, struct programs *programs,
			    struct window_weights *from, struct window_weights *to)
{
	struct carrying carrying = { processes, programs, from, to };

	table_remove_if(&live->calls, carry, &carrying);
	table_remove_if(&live->resized, carry, &carrying);
	table_remove_if(&live->blocks, carry_block, &carrying);
}
