#include "kernel/map_dump.h"

#include <string.h>

#include "base/reserve.h"
#include "kernel/internal.h"

#define BATCH_ENTRIES 256

/* Updating a map of maps returns only when every program that was running has finished; a flag gives no such promise.
 */
static void await_running_programs(struct programs *programs)
{
	bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.count_maps), &programs->slot,
			    &programs->count_maps[programs->slot], BPF_ANY);
}

/* `addresses` has room for a whole chain. */
static uint8_t read_stack(int stack_map, int32_t id, uint64_t *addresses)
{
	uint8_t depth = 0;

	if (id != NO_STACK && !bpf_map_lookup_elem(stack_map, &id, addresses))
		while (depth < MAX_CHAIN_FRAMES && addresses[depth])
			depth++;
	return depth;
}

/* Returns how many bytes they take in a record; 0 if there are none. */
static uint32_t read_details(struct programs *programs, uint64_t hash, struct details *ret)
{
	if (!hash || bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.counted_details), &hash, ret))
		return 0;
	return record_aligned(sizeof(ret->head) + ret->head.object_bytes + ret->head.cmdline_bytes);
}

static int append_counted(struct programs *programs, const struct count_key *key, const struct count *count,
			  byte_buffer *output)
{
	if (ARRAY_RESERVE(*output, sizeof(struct stack_record) + sizeof(uint64_t) * 2 * MAX_CHAIN_FRAMES +
					   sizeof(struct details)))
		return -ENOMEM;

	struct stack_record *record = (struct stack_record *)(output->items + output->count);
	uint64_t *addresses = (uint64_t *)(record + 1);
	*record = (struct stack_record){
		.type = RECORD_STACK,
		.window_slot = programs->slot,
		.flags = STACK_COUNTED,
		.samples = count->samples,
		.origin = key->origin,
		.first_ns = count->first_ns,
		.time_ns = count->last_ns,
		.window_start_ns = programs->window_start_ns,
		.weight = count->weight,
		.runnable_weight = count->runnable_weight,
		.blocked = count->blocked,
		.runnable = count->runnable,
	};
	record->kernel_frames = read_stack(programs->stack_maps[programs->slot], key->kernel_stack_id, addresses);
	record->chain_frames =
		read_stack(programs->stack_maps[programs->slot], key->user_stack_id, addresses + record->kernel_frames);
	record->details_bytes =
		read_details(programs, key->details_hash,
			     (struct details *)(addresses + record->kernel_frames + record->chain_frames));
	output->count += stack_record_bytes(record);
	return 0;
}

static void take_counts(struct programs *programs, byte_buffer *output, struct map_dump *dump)
{
	struct count_key keys[BATCH_ENTRIES];
	struct count counts[BATCH_ENTRIES];
	uint32_t cursor = 0;

	for (int err = 0, round = 0; !err; round++) {
		uint32_t taken = BATCH_ENTRIES;
		err = bpf_map_lookup_and_delete_batch(programs->count_maps[programs->slot], round ? &cursor : NULL,
						      &cursor, keys, counts, &taken, NULL);
		for (uint32_t i = 0; (!err || err == -ENOENT) && i < taken; i++)
			if (append_counted(programs, &keys[i], &counts[i], output))
				dump->dropped[keys[i].origin.source] += counts[i].weight + counts[i].runnable_weight;
	}
}

static void clear_stacks(int stack_map)
{
	uint32_t id = 0;

	for (int err = bpf_map_get_next_key(stack_map, NULL, &id); !err;) {
		uint32_t current = id;
		err = bpf_map_get_next_key(stack_map, &current, &id);
		bpf_map_delete_elem(stack_map, &current);
	}
}

/* The map serves both slots, and the low bit of a key tells them apart. */
static void clear_details(int details_map, uint32_t slot)
{
	uint64_t hash = 0;

	for (int err = bpf_map_get_next_key(details_map, NULL, &hash); !err;) {
		uint64_t current = hash;
		err = bpf_map_get_next_key(details_map, &current, &hash);
		if (current % WINDOW_SLOTS == slot)
			bpf_map_delete_elem(details_map, &current);
	}
}

static void take_tally(struct programs *programs, struct tally *ret)
{
	struct tally now = { 0 }, *before = &programs->harvested[programs->slot];
	int err;

	WITH_RESERVE((err = programs_sum_tally(programs, programs->slot, &now)) == -ENOMEM);
	if (err)
		return;
	for (size_t word = 0; word < TALLY_WORDS; word++)
		((__u64 *)ret)[word] = ((const __u64 *)&now)[word] - ((const __u64 *)before)[word];
	*before = now;
}

void map_dump_take(struct programs *programs, struct map_dump *ret)
{
	struct map_dump dump = {
		.slot = programs->slot,
		.start_ns = programs->window_start_ns,
		.end_ns = programs_controls(programs)->next_cut & ~UINT64_C(1),
	};
	byte_buffer output = { 0 };

	await_running_programs(programs);
	take_counts(programs, &output, &dump);
	clear_stacks(programs->stack_maps[programs->slot]);
	clear_details(bpf_map__fd(programs->skeleton->maps.counted_details), programs->slot);
	if (programs->listing)
		dump.is_listing_partial = programs_iterate(programs->listing, &output);
	take_tally(programs, &dump.tally);

	dump.records = output.items;
	dump.record_bytes = output.count;
	programs->window_start_ns = dump.end_ns;
	programs->slot = !programs->slot;
	*ret = dump;
}
