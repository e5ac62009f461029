#include "runtime/ruby/lines.h"

#include "runtime/ruby/layout.h"

#define WORD_BITS 64

struct table {
	uint64_t entries;
	uint64_t unused;
	uint32_t count;
	uint64_t index;
};

/* The index has a bit for each position at which an entry begins, and counts of the bits so far. For the first few
 * positions it has only the counts. */
#define DIRECT_WORDS 6
#define DIRECT_COUNT_BITS 7
#define DIRECT_COUNTS_PER_WORD 9
#define DIRECT_POSITIONS (DIRECT_WORDS * DIRECT_COUNTS_PER_WORD)
#define BLOCK_WORDS 8
#define BLOCK_COUNT_BITS 9

struct block {
	uint32_t count_before;
	/* For each word but the first, how many bits come before it in the block. */
	uint64_t word_counts;
	uint64_t words[BLOCK_WORDS];
};

static uint32_t nth_field(uint64_t word, unsigned index, unsigned bits)
{
	return word >> index * bits & ((1U << bits) - 1);
}

/* How many entries begin at or before the position. */
static uint32_t count_entries(struct target_reader *memory, uint64_t index, uint32_t position)
{
	if (position < DIRECT_POSITIONS)
		return nth_field(target_read_word(memory, index + position / DIRECT_COUNTS_PER_WORD * sizeof(uint64_t)),
				 position % DIRECT_COUNTS_PER_WORD, DIRECT_COUNT_BITS);

	uint32_t bit = position - DIRECT_POSITIONS, word = bit / WORD_BITS % BLOCK_WORDS;
	struct block block;
	if (!target_read(memory,
			 index + DIRECT_WORDS * sizeof(uint64_t) + bit / WORD_BITS / BLOCK_WORDS * sizeof(block),
			 &block, sizeof(block)))
		return 0;
	return block.count_before + (word ? nth_field(block.word_counts, word - 1, BLOCK_COUNT_BITS) : 0) +
	       __builtin_popcountll(block.words[word] << (WORD_BITS - 1 - bit % WORD_BITS));
}

uint32_t ruby_read_line(struct target_reader *memory, uint64_t address, uint32_t position)
{
	struct table table;
	int32_t line;

	if (!target_read(memory, address, &table, sizeof(table)))
		return 0;

	uint32_t count = table.count > 1 ? count_entries(memory, table.index, position) : table.count;
	if (!count || count > table.count ||
	    !target_read(memory, table.entries + (uint64_t)(count - 1) * RUBY_LINE_ENTRY_BYTES, &line, sizeof(line)))
		return 0;
	return line > 0 ? line : 0;
}
