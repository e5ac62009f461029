/* For --alloc=live: the sampled blocks that have not been freed. */
#pragma once

#include "account/window_weights.h"
#include "kernel/programs.h"
#include "process/process.h"

struct live_blocks {
	/* A TID to its sampled call that has not returned yet. */
	struct table calls;
	/* A TID to the sampled block that it last gave to realloc, which may yet fail. */
	struct table resized;
	struct table blocks;
};

void live_blocks_init(struct live_blocks *live);
void live_blocks_release(struct live_blocks *live);

void live_blocks_note_call(struct live_blocks *live, struct window_weights *weights, const struct stack_record *record,
			   const struct trace *trace);

/* Any record of a type RECORD_BLOCK_*. */
void live_blocks_note_block(struct live_blocks *live, const struct block_record *record);

/* Charges what was unfreed at the window's end. */
void live_blocks_charge(struct live_blocks *live, struct window_weights *weights);

/* Moves the blocks to the next window's stack table, but for those of programs that have ended. */
void live_blocks_carry_over(struct live_blocks *live, struct processes *processes, struct programs *programs,
			    struct window_weights *from, struct window_weights *to);
