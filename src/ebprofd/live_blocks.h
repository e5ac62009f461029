/* For --alloc=live: the sampled blocks that have not been freed. */
#pragma once

#include "ebprofd/ledger.h"

/* NULL is an empty set. */
struct live_blocks;

void live_blocks_free(struct live_blocks *blocks);

void live_blocks_add(struct live_blocks **blocks, struct ledger *ledger, const struct stack_record *record,
		     const struct trace *trace);
void live_blocks_remove(struct live_blocks *blocks, const struct free_record *record);

/* Notes that a program's memory has gone with it. */
void live_blocks_end_program(struct live_blocks *blocks, struct processes *processes);

/* Charges what was unfreed at the ledger's end. */
void live_blocks_charge(struct live_blocks *blocks, struct ledger *ledger);

void live_blocks_carry_over(struct live_blocks *blocks, struct ledger *from, struct ledger *to);
