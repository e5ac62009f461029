#include "resolve/stack_lessons.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"

#define LIFETIME_NS (10 * NS_PER_SECOND)
/* The next sample may have left that stack a little deeper. */
#define MARGIN_BYTES (2 * KIB)
/* An address this near to a range is taken to be on the same stack. */
#define NEAR_BYTES (32 * KIB)
#define MAX_RANGE_BYTES (256 * KIB)
/* The thread's own stack may take the remaining copy. */
#define MAX_RANGES_PER_THREAD (MAX_OTHER_STACKS - 1)

static uint64_t whole_parts(uint64_t bytes)
{
	return (bytes + STACK_PART_BYTES - 1) / STACK_PART_BYTES * STACK_PART_BYTES;
}

static void note_use(struct stack_lessons *lessons, const struct stack_record *record, const struct other_stack *copy)
{
	for (size_t i = 0; i < MAX_WANTED_RANGES; i++) {
		const struct wanted_range *range = &lessons->wanted.ranges[i];
		if (range->tid == record->origin.tid && copy->address - range->address < range->size)
			lessons->range_used_ns[i] = record->time_ns;
	}
	if (record->left_stack_top - copy->address <= copy->size)
		lessons->own_stack_used_ns = record->time_ns;
}

static bool drop_unused(struct stack_lessons *lessons, uint64_t now_ns)
{
	bool has_changed = false;

	if (lessons->own_stack_used_ns + LIFETIME_NS < now_ns)
		has_changed = TAKE_OR(lessons->wanted.own_stack_bytes, 0);
	for (size_t i = 0; i < MAX_WANTED_RANGES; i++)
		if (lessons->range_used_ns[i] + LIFETIME_NS < now_ns)
			has_changed |= TAKE_OR(lessons->wanted.ranges[i].tid, 0) != 0;
	return has_changed;
}

/* Growth is by doubling, so that a deep stack is learnt in few samples. False if the range would be too large. */
static bool stretch(struct wanted_range *range, uint64_t start, uint64_t address)
{
	uint64_t end = range->address + range->size;

	if (address + NEAR_BYTES < range->address || address >= end + NEAR_BYTES)
		return false;

	start = MIN(start, range->address);
	uint64_t size = whole_parts(MAX(end, address + PAGE_BYTES) - start);
	if (size > MAX_RANGE_BYTES)
		return false;
	range->address = start;
	range->size = address >= end ? MIN(MAX(size, 2 * (uint64_t)range->size), MAX_RANGE_BYTES) : size;
	return true;
}

/* The entry that was needed longest ago: of the thread's own if it has its share, else of all. */
static size_t choose_entry(const struct stack_lessons *lessons, uint32_t tid)
{
	size_t own_count = 0, oldest_own = 0, oldest = 0;

	for (size_t i = 0; i < MAX_WANTED_RANGES; i++) {
		if (lessons->range_used_ns[i] < lessons->range_used_ns[oldest])
			oldest = i;
		if (lessons->wanted.ranges[i].tid == tid &&
		    (!own_count++ || lessons->range_used_ns[i] < lessons->range_used_ns[oldest_own]))
			oldest_own = i;
	}
	return own_count >= MAX_RANGES_PER_THREAD ? oldest_own : oldest;
}

static void want_range(struct stack_lessons *lessons, const struct stack_record *record, uint64_t address)
{
	uint64_t start = (address - MIN(address, MARGIN_BYTES)) / PAGE_BYTES * PAGE_BYTES;
	struct wanted_range *ranges = lessons->wanted.ranges;
	size_t index = 0;

	while (index < MAX_WANTED_RANGES &&
	       (ranges[index].tid != record->origin.tid || !stretch(&ranges[index], start, address)))
		index++;
	if (index == MAX_WANTED_RANGES) {
		index = choose_entry(lessons, record->origin.tid);
		ranges[index] = (struct wanted_range){ start, STACK_PART_BYTES, record->origin.tid };
	}
	lessons->range_used_ns[index] = record->time_ns;
}

/* Threads that do the same work leave their own stacks at the same depth, so this serves new threads too. */
static void want_own_stack(struct stack_lessons *lessons, const struct stack_record *record, uint64_t depth)
{
	/* A copy starts at a page's boundary, and this leaves room for that in its last part. */
	uint32_t bytes = whole_parts(depth + MARGIN_BYTES + PAGE_BYTES) - PAGE_BYTES - sizeof(uint64_t);

	lessons->wanted.own_stack_bytes = MAX(lessons->wanted.own_stack_bytes, bytes);
	lessons->own_stack_used_ns = record->time_ns;
}

bool stack_lessons_learn(struct stack_lessons *lessons, const struct stack_record *record,
			 const struct unwind_result *result)
{
	uint64_t depth = record->left_stack_top - result->wanted_address;

	for (size_t i = 0; i < MIN(record->other_stack_count, MAX_OTHER_STACKS); i++)
		if (result->other_stacks_used >> i & 1)
			note_use(lessons, record, &record->other_stacks[i]);

	bool has_dropped = drop_unused(lessons, record->time_ns);
	if (!result->wanted_address)
		return has_dropped;

	lessons->wanted.process_start_ns = record->origin.process_start_ns;
	lessons->wanted.exec_count = record->origin.exec_count;
	if (record->left_stack_top && depth < MAX_LIVE_STACK_BYTES - STACK_PART_BYTES)
		want_own_stack(lessons, record, depth);
	else
		want_range(lessons, record, result->wanted_address);
	return true;
}
