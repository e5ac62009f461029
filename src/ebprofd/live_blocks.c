#include "ebprofd/live_blocks.h"

struct block_key {
	uint64_t address;
	/* The address may be given out again in the next window, before this one has been charged. */
	uint64_t freed_in_ns;
	uint64_t pid;
};

struct block {
	struct origin origin;
	struct ledger *ledger;
	struct trace trace;
	uint64_t time_ns;
	uint64_t weight;
};

struct live_blocks {
	struct table by_address;
};

void live_blocks_free(struct live_blocks *blocks)
{
	if (blocks)
		table_release(&blocks->by_address);
	free(blocks);
}

void live_blocks_add(struct live_blocks **blocks, struct ledger *ledger, const struct stack_record *record,
		     const struct trace *trace)
{
	struct block_key key = { record->block_address, 0, record->origin.pid };

	if (!*blocks) {
		*blocks = malloc(sizeof(**blocks));
		if (*blocks)
			(*blocks)->by_address = TABLE_OF(struct block_key, struct block);
	}

	struct block *block = *blocks ? table_insert(&(*blocks)->by_address, &key, NULL) : NULL;
	if (block) {
		*block = (struct block){ record->origin, ledger, *trace, record->time_ns, record->weight };
	} else {
		ledger->figures[KIND_ALLOC].taken += record->weight;
		ledger->figures[KIND_ALLOC].lost[LOST_MEMORY] += record->weight;
	}
}

void live_blocks_remove(struct live_blocks *blocks, const struct free_record *record)
{
	struct block_key key = { record->block_address, 0, record->pid };
	struct block *found = blocks ? table_find(&blocks->by_address, &key) : NULL;
	if (!found)
		return;

	struct block block = *found;
	table_remove(&blocks->by_address, &key);

	/* It was unfreed at the end of an earlier window, which is still open. */
	if (block.ledger->start_ns < record->window_start_ns) {
		key.freed_in_ns = record->window_start_ns;
		found = table_insert(&blocks->by_address, &key, NULL);
		if (found)
			*found = block;
	}
}

static bool is_of_ended_program(UNUSED const void *key, void *value, void *processes)
{
	const struct block *block = value;
	const struct process *process = processes_find(processes, block->origin.pid, FOREVER - 1);

	return !process || (process->start_ns && (process->start_ns != block->origin.process_start_ns ||
						  process->exec_count != block->origin.exec_count));
}

void live_blocks_end_program(struct live_blocks *blocks, struct processes *processes)
{
	if (blocks)
		table_remove_if(&blocks->by_address, is_of_ended_program, processes);
}

void live_blocks_charge(struct live_blocks *blocks, struct ledger *ledger)
{
	if (!blocks)
		return;

	TABLE_FOREACH(struct block, block, &blocks->by_address) {
		if (block->ledger != ledger)
			continue;
		struct charge charge = {
			.kind = KIND_ALLOC, .origin = &block->origin, .trace = &block->trace, .stacks = 1
		};
		ledger_charge(ledger, &charge, ledger->end_ns - 1, block->weight);
		ledger->figures[KIND_ALLOC].taken += block->weight;
	}
}

static bool carry_block(const void *key, void *value, void *context)
{
	struct ledger *from = ((struct ledger **)context)[0], *to = ((struct ledger **)context)[1];
	uint64_t freed_in_ns = ((const struct block_key *)key)->freed_in_ns;
	struct block *block = value;

	if (block->ledger != from)
		return false;
	if (!to || (freed_in_ns && freed_in_ns <= to->start_ns))
		return true;
	block->trace = ledger_copy_trace(to, from, &block->trace);
	block->ledger = to;
	return false;
}

void live_blocks_carry_over(struct live_blocks *blocks, struct ledger *from, struct ledger *to)
{
	if (blocks)
		table_remove_if(&blocks->by_address, carry_block, (struct ledger *[]){ from, to });
}
