#include "account/window_weights.h"

#include <string.h>

#include "base/clock.h"

#define US_PER_SECOND (NS_PER_SECOND / NS_PER_US)

struct running {
	struct origin origin;
	uint64_t microseconds;
	uint64_t samples;
	uint64_t samples_paid;
};

int window_weights_new(const struct namers *namers, uint64_t start_ns, struct window_weights **ret)
{
	CLEANUP(window_weights_free) struct window_weights *weights = calloc(1, sizeof(*weights));
	if (!weights || stack_table_new(namers, &weights->stacks))
		return -ENOMEM;

	weights->start_ns = start_ns;
	weights->end_ns = FOREVER;
	weights->max_bytes = SIZE_MAX;
	weights->entries = TABLE_OF(struct entry, struct entry_sum);
	weights->running = TABLE_OF(uint32_t, struct running);
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		weights->figures[kind].blamed = TABLE_OF(uint32_t, uint64_t);
	*ret = TAKE(weights);
	return 0;
}

void window_weights_free(struct window_weights *weights)
{
	if (!weights)
		return;
	stack_table_free(weights->stacks);
	intern_release(&weights->owners);
	table_release(&weights->entries);
	table_release(&weights->running);
	window_events_release(&weights->events);
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		table_release(&weights->figures[kind].blamed);
	free(weights);
}

size_t window_weights_bytes(const struct window_weights *weights)
{
	return stack_table_bytes(weights->stacks) + intern_bytes(&weights->owners) + table_bytes(&weights->entries) +
	       table_bytes(&weights->running);
}

static void count_stacks(struct kind_figures *figures, const struct charge *charge)
{
	const struct trace *trace = charge->trace;

	if (trace->is_lost || !charge->stacks)
		return;
	figures->routes[trace->route] += charge->stacks;
	figures->ends[trace->end] += charge->stacks;

	uint64_t *blamed = trace->blame == NO_PLACE ? NULL : table_insert(&figures->blamed, &trace->blame, NULL);
	if (blamed)
		*blamed += charge->stacks;
}

static const char *name_of(const struct stack_table *stacks, uint32_t place)
{
	return profile_frame(stacks->names, stack_table_place_names(stacks, place).frames[0]).name;
}

bool window_weights_make_entry(struct window_weights *weights, const struct charge *charge, struct entry *ret)
{
	const struct origin *origin = charge->origin;
	const struct trace *waker = charge->waker;
	bool has_lock = charge->kind == KIND_LOCKS;
	struct owner owner = { origin->pid, origin->tid, origin->cgroup_id, "", "", .cmdline = charge->trace->cmdline };

	if (charge->trace->is_lost || (waker && waker->is_lost))
		return false;

	if (charge->trace->thread == NO_PLACE)
		memcpy(owner.thread_name, origin->thread_name, NAME_BYTES - 1);
	else
		strncpy(owner.thread_name, name_of(weights->stacks, charge->trace->thread),
			sizeof(owner.thread_name) - 1);
	memcpy(owner.process_name, origin->process_name, NAME_BYTES - 1);
	if (charge->trace->program[0] && memcmp(owner.thread_name, owner.process_name, NAME_BYTES) == 0)
		memcpy(owner.thread_name, charge->trace->program, NAME_BYTES);
	if (charge->trace->program[0])
		memcpy(owner.process_name, charge->trace->program, NAME_BYTES);
	*ret = (struct entry){
		.user = charge->trace->user,
		.kernel = charge->trace->kernel,
		.lock = has_lock ? charge->trace->lock : NO_PLACE,
		.waker_user = waker ? waker->user : EMPTY_STACK,
		.waker_kernel = waker ? waker->kernel : EMPTY_STACK,
		.waker_name = waker ? waker->name : NO_PLACE,
		.cause = charge->cause,
		.kind = charge->kind,
		.state = charge->state,
		.lock_type = has_lock ? origin->lock_type : LOCK_NONE,
		.is_sample_count = charge->is_sample_count,
	};
	return !intern_add(&weights->owners, &owner, sizeof(owner), &ret->owner);
}

/* `entry` is NULL if it could not be made. A full window still adds to the entries that it has. */
static void add_weight(struct window_weights *weights, const struct charge *charge, struct entry *entry,
		       uint64_t second, uint64_t span, uint64_t weight, uint64_t waits)
{
	struct entry_sum *sum = NULL;

	if (!weight)
		return;
	if (entry) {
		entry->second = weights->keeps_time ? second : 0;
		entry->span = weights->keeps_time ? span : 1;
		sum = window_weights_bytes(weights) < weights->max_bytes ? table_insert(&weights->entries, entry, NULL)
									 : table_find(&weights->entries, entry);
	}
	if (sum)
		*sum = (struct entry_sum){ sum->weight + weight, sum->waits + waits,
					   MAX(sum->longest_us, charge->longest_us) };
	else if (!charge->is_sample_count)
		weights->figures[charge->kind].lost[LOST_MEMORY] += weight;
}

void window_weights_charge(struct window_weights *weights, const struct charge *charge, uint64_t time_ns,
			   uint64_t weight)
{
	struct entry entry;

	if (!weight)
		return;
	count_stacks(&weights->figures[charge->kind], charge);
	add_weight(weights, charge, window_weights_make_entry(weights, charge, &entry) ? &entry : NULL,
		   (time_ns + weights->wall_offset_ns) / NS_PER_SECOND, 1, weight, charge->waits);
}

uint64_t window_weights_charge_span(struct window_weights *weights, const struct charge *charge, uint64_t from_ns,
				    uint64_t to_ns)
{
	if (to_ns / NS_PER_US <= from_ns / NS_PER_US)
		return 0;

	int64_t offset_us = weights->wall_offset_ns / (int64_t)NS_PER_US;
	uint64_t from_us = from_ns / NS_PER_US + offset_us, to_us = to_ns / NS_PER_US + offset_us;
	uint64_t head_end_us = MIN((from_us / US_PER_SECOND + 1) * US_PER_SECOND, to_us);
	uint64_t tail_start_us = MAX(to_us / US_PER_SECOND * US_PER_SECOND, head_end_us);
	struct entry made, *entry = window_weights_make_entry(weights, charge, &made) ? &made : NULL;

	count_stacks(&weights->figures[charge->kind], charge);
	add_weight(weights, charge, entry, from_us / US_PER_SECOND, 1, head_end_us - from_us, charge->waits);
	add_weight(weights, charge, entry, head_end_us / US_PER_SECOND, (tail_start_us - head_end_us) / US_PER_SECOND,
		   tail_start_us - head_end_us, 0);
	add_weight(weights, charge, entry, tail_start_us / US_PER_SECOND, 1, to_us - tail_start_us, 0);
	return to_us - from_us;
}

void window_weights_add_running(struct window_weights *weights, const struct origin *origin, uint64_t microseconds)
{
	if (!microseconds)
		return;

	struct running *running = table_insert(&weights->running, &origin->tid, NULL);
	weights->figures[KIND_WALL].taken += microseconds;
	if (!running) {
		weights->figures[KIND_WALL].lost[LOST_MEMORY] += microseconds;
		return;
	}
	running->origin = *origin;
	running->microseconds += microseconds;
}

static struct running *running_of(struct window_weights *weights, const struct entry *entry)
{
	const struct owner *owner = intern_get(&weights->owners, entry->owner);
	return table_find(&weights->running, &owner->tid);
}

static uint64_t share_of(const struct running *running, uint64_t samples)
{
	return (unsigned __int128)running->microseconds * samples / running->samples;
}

static void charge_unsampled(struct window_weights *weights, const struct running *running)
{
	struct trace trace = TRACE_EMPTY;
	uint32_t marker;

	trace.cmdline = label_texts_last_cmdline(&weights->stacks->texts, running->origin.pid);
	trace.is_lost = stack_table_add_marker(weights->stacks, "[unsampled]", &marker) ||
			stack_table_add_stack(weights->stacks, &marker, 1, &trace.user);

	struct charge charge = { .kind = KIND_WALL, .origin = &running->origin, .trace = &trace };
	struct entry entry;
	uint64_t first = (weights->start_ns + weights->wall_offset_ns) / NS_PER_SECOND;
	uint64_t last = (weights->end_ns - 1 + weights->wall_offset_ns) / NS_PER_SECOND;
	add_weight(weights, &charge, window_weights_make_entry(weights, &charge, &entry) ? &entry : NULL, first,
		   last - first + 1, running->microseconds, 0);
}

void window_weights_spread_running(struct window_weights *weights)
{
	TABLE_FOREACH(struct entry_sum, sum, &weights->entries) {
		const struct entry *entry = table_key(&weights->entries, sum);
		struct running *running = entry->is_sample_count ? running_of(weights, entry) : NULL;
		if (running)
			running->samples += sum->weight;
	}
	TABLE_FOREACH(struct entry_sum, sum, &weights->entries) {
		const struct entry *entry = table_key(&weights->entries, sum);
		if (!entry->is_sample_count)
			continue;

		struct running *running = running_of(weights, entry);
		uint64_t samples = TAKE_OR(sum->weight, 0);
		if (running) {
			sum->weight = share_of(running, running->samples_paid + samples) -
				      share_of(running, running->samples_paid);
			running->samples_paid += samples;
		}
	}
	TABLE_FOREACH(struct running, running, &weights->running)
		if (!running->samples)
			charge_unsampled(weights, running);
}
