#include "unwind/repeats.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "unwind/cursor.h"

/* Different callers can lead to one place at one depth. */
#define STACKS_PER_KEY 4

/* The result follows the offsets. */
struct entry {
	uint64_t words_hash;
	uint64_t count;
	uint32_t offsets[];
};

/* The latest to be used first. */
struct entries {
	struct entry *items[STACKS_PER_KEY];
};

struct repeats repeats_of(size_t result_bytes, size_t max_bytes)
{
	return (struct repeats){ result_bytes, max_bytes, .by_key = TABLE_OF(uint64_t, struct entries) };
}

void repeats_release(struct repeats *repeats)
{
	TABLE_FOREACH(struct entries, entries, &repeats->by_key)
		for (size_t i = 0; i < STACKS_PER_KEY; i++)
			free(entries->items[i]);
	table_release(&repeats->by_key);
	repeats->entry_bytes = 0;
}

size_t repeats_bytes(const struct repeats *repeats)
{
	return repeats->entry_bytes + table_bytes(&repeats->by_key);
}

uint64_t repeats_key(const struct unwind_input *input, uint64_t circumstances)
{
	const struct machine *machine = machine_of_host();
	const uint64_t *values = input->registers->values;
	const uint64_t parts[] = {
		circumstances,
		input->stack.start,
		input->stack.size,
		input->registers->pc,
		values[machine->sp],
		unwind_stack_has(&input->stack, values[machine->fp]) ? values[machine->fp] : 0,
		machine->has_link_register ? values[machine->return_column] : 0,
	};
	return hash_bytes(parts, sizeof(parts));
}

static size_t result_offset(size_t count)
{
	return sizeof(struct entry) + roundup(count * sizeof(uint32_t), sizeof(uint64_t));
}

/* 0 if an offset lies outside the stack. */
static uint64_t hash_words(const struct entry *entry, const struct repeat *repeat)
{
	const struct unwind_stack *stack = repeat->stack;
	uint64_t words[UNWIND_MAX_READS];

	for (size_t i = 0; i < entry->count; i++) {
		if (entry->offsets[i] + sizeof(*words) > stack->size)
			return 0;
		memcpy(&words[i], (const uint8_t *)stack->bytes + entry->offsets[i], sizeof(*words));
	}
	return hash_bytes(words, entry->count * sizeof(*words)) +
	       (repeat->hash_notes ? repeat->hash_notes(repeat->notes, words, entry->count) : 0);
}

/* Puts an entry first, in place of the one at this index. */
static void put_first(struct entries *entries, size_t index, struct entry *entry)
{
	for (; index; index--)
		entries->items[index] = entries->items[index - 1];
	entries->items[0] = entry;
}

const void *repeats_find(struct repeats *repeats, const struct repeat *repeat)
{
	struct entries *entries = table_find(&repeats->by_key, &repeat->key);

	for (size_t i = 0; entries && i < STACKS_PER_KEY && entries->items[i]; i++) {
		struct entry *entry = entries->items[i];
		if (hash_words(entry, repeat) == entry->words_hash) {
			put_first(entries, i, entry);
			return (const uint8_t *)entry + result_offset(entry->count);
		}
	}
	return NULL;
}

void repeats_add(struct repeats *repeats, const struct repeat *repeat, const struct unwind_reads *reads,
		 const void *result)
{
	size_t bytes = result_offset(reads->count) + repeats->result_bytes;

	if (reads->is_incomplete || !reads->count || bytes > repeats->max_bytes)
		return;
	if (repeats_bytes(repeats) + bytes > repeats->max_bytes)
		repeats_release(repeats);

	CLEANUP(free) struct entry *entry = malloc(bytes);
	struct entries *entries = entry ? table_insert(&repeats->by_key, &repeat->key, NULL) : NULL;
	if (!entries)
		return;

	entry->count = reads->count;
	memcpy(entry->offsets, reads->offsets, reads->count * sizeof(*reads->offsets));
	entry->words_hash = hash_words(entry, repeat);
	memcpy((uint8_t *)entry + result_offset(entry->count), result, repeats->result_bytes);

	/* It takes the place of one for the same words, whose result has expired, or else of the last. */
	size_t index = 0;
	while (index < STACKS_PER_KEY - 1 && entries->items[index] &&
	       entries->items[index]->words_hash != entry->words_hash)
		index++;
	if (entries->items[index])
		repeats->entry_bytes -= result_offset(entries->items[index]->count) + repeats->result_bytes;
	free(entries->items[index]);
	repeats->entry_bytes += bytes;
	put_first(entries, index, TAKE(entry));
}
