/* The kernel leaves the scheduler's own functions out of the stack of a thread that is asleep. So a wait that was still
 * in progress at a cut lacks frames that the same wait has once it is over, and would be drawn as a second tower:
 *
 *     in progress   hrtimer_nanosleep;[sleeping]
 *     over          hrtimer_nanosleep;do_nanosleep;schedule;[sleeping]
 *
 * The first takes the frames of the second, unless finished waits went on from there in more than one way. */
#include <fnmatch.h>
#include <string.h>

#include "base/table.h"
#include "render/picture/flame_stacks.h"

/* Functions that the kernel marks __sched. */
static const char *const scheduler_patterns[] = {
	"schedule",      "schedule_*", "*_schedule",     "*_schedule_timeout", "__cond_resched", "do_nanosleep",
	"*wait_on_bit*", "bit_wait*",  "*mutex_lock*",   "rt_mutex_*",         "rwsem_down_*",   "down_read*",
	"down_write*",   "__down*",    "*wait_for_com*", "usleep_range*",      "*percpu_down_*",
};

/* The scheduler's frames that lie between a place in the code and the marker that follows them. */
struct way_in {
	const struct flame_stack *example;
	uint32_t first;
	uint32_t end;
	bool is_ambiguous;
};

static bool is_scheduler(const struct flame_name *name)
{
	for (size_t i = 0; name->type == FRAME_KERNEL && i < LENGTH(scheduler_patterns); i++)
		if (fnmatch(scheduler_patterns[i], name->text, 0) == 0)
			return true;
	return false;
}

/* Leaves the stack's names in `names`. False unless it has a marker that follows a kernel frame. */
static bool find_way_in(const struct flame_stacks *stacks, const bool *in_scheduler, const struct flame_stack *stack,
			uint32_t *names, struct way_in *ret, uint64_t *ret_key)
{
	const struct flame_name *all = stacks->names.items;
	uint32_t end = 1;

	for (uint32_t level = 0; level < stack->depth; level++)
		names[level] = flame_stacks_name_at(stacks, stack, level);
	while (end < stack->depth && (all[names[end]].type != FRAME_MARKER || all[names[end - 1]].type != FRAME_KERNEL))
		end++;
	if (end >= stack->depth)
		return false;

	uint32_t first = end;
	while (first && in_scheduler[names[first - 1]])
		first--;
	*ret = (struct way_in){ stack, first, end, false };
	*ret_key =
		hash_bytes((uint64_t[]){ hash_bytes(names, first * sizeof(*names)), names[end] }, 2 * sizeof(uint64_t));
	return true;
}

static bool is_same_way(const struct flame_stacks *stacks, const struct way_in *known, const uint32_t *names,
			uint32_t end)
{
	for (uint32_t level = known->first; level < known->end && known->end == end; level++)
		if (flame_stacks_name_at(stacks, known->example, level) != names[level])
			return false;
	return known->end == end;
}

static int note_finished(const struct flame_stacks *stacks, const bool *in_scheduler, uint32_t *names,
			 struct table *ways)
{
	ARRAY_FOREACH(stack, stacks->stacks) {
		struct way_in way;
		uint64_t key;
		bool created;

		if (!find_way_in(stacks, in_scheduler, stack, names, &way, &key) || way.first == way.end)
			continue;
		struct way_in *known = table_insert(ways, &key, &created);
		if (!known)
			return -ENOMEM;
		if (created)
			*known = way;
		known->is_ambiguous |= !is_same_way(stacks, known, names, way.end);
	}
	return 0;
}

/* `names` has room for two of the deepest stacks. */
static int complete(struct flame_stacks *stacks, struct flame_stack *stack, const struct way_in *way, uint32_t *names)
{
	uint32_t added = way->end - way->first, id;

	memmove(names + way->end, names + way->first, (stack->depth - way->first) * sizeof(*names));
	for (uint32_t level = way->first; level < way->end; level++)
		names[level] = flame_stacks_name_at(stacks, way->example, level);
	if (intern_add(&stacks->completed, names, (stack->depth + added) * sizeof(*names), &id))
		return -ENOMEM;
	stack->frames = intern_get(&stacks->completed, id);
	stack->depth += added;
	stack->numbering = NUMBERING_NAMES;
	return 0;
}

int flame_stacks_complete_sleepers(struct flame_stacks *stacks)
{
	CLEANUP(table_release) struct table ways = TABLE_OF(uint64_t, struct way_in);
	CLEANUP(free) bool *in_scheduler = calloc(stacks->names.count, sizeof(*in_scheduler));
	uint32_t *same = stacks->name_of_frame[NUMBERING_NAMES] = calloc(stacks->names.count, sizeof(*same));
	size_t deepest = 0;
	bool has_scheduler = false;

	if (!in_scheduler || !same)
		return -ENOMEM;
	for (uint32_t name = 0; name < stacks->names.count; name++) {
		has_scheduler |= in_scheduler[name] = is_scheduler(&stacks->names.items[name]);
		same[name] = name;
	}
	if (!has_scheduler)
		return 0;

	ARRAY_FOREACH(stack, stacks->stacks)
		deepest = MAX(deepest, (size_t)stack->depth);
	CLEANUP(free) uint32_t *names = calloc(2 * deepest + 1, sizeof(*names));
	int err = names ? note_finished(stacks, in_scheduler, names, &ways) : -ENOMEM;

	for (size_t i = 0; !err && ways.count && i < stacks->stacks.count; i++) {
		struct flame_stack *stack = &stacks->stacks.items[i];
		struct way_in way;
		uint64_t key;

		if (!find_way_in(stacks, in_scheduler, stack, names, &way, &key) || way.first != way.end)
			continue;
		const struct way_in *finished = table_find(&ways, &key);
		if (finished && !finished->is_ambiguous && finished->first == way.first)
			err = complete(stacks, stack, finished, names);
	}
	return err;
}
