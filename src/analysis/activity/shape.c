#include "analysis/activity/shape.h"

#include <string.h>

#include "analysis/activity/names.h"
#include "analysis/activity/work_memory.h"
#include "base/clock.h"

/* Much of the time in the kernel is the cost of waiting and waking, not work. */
#define KERNEL_WORK_WEIGHT 0.25F
/* A branch does the work if it has this share of the pool's CPU time, known from at least so many samples. */
#define WORK_SHARE 0.3F
#define SURE_WORK 5.0F
#define SOME_WORK 1.5F
#define OUTER_WORK_SHARE 0.1F
#define STARTUP_SECONDS 2
/* A wait is part of a loop if it happened this often; and outside it, if another happened so many times as often. */
#define RECURRING 3
#define FAR_MORE_OFTEN 10
#define MAX_COMPARED_WAITS 256
#define NAMED_CALLERS 6

static uint32_t pool_of(const struct shape *shape, uint32_t thread)
{
	struct thread *threads = shape->threads.items;

	while (threads[thread].peer != thread)
		thread = threads[thread].peer = threads[threads[thread].peer].peer;
	return thread;
}

void shape_join_threads(struct shape *shape, uint32_t one, uint32_t other)
{
	uint32_t pool = pool_of(shape, one);
	shape->threads.items[pool_of(shape, other)].peer = pool;
}

static bool is_sleep(const struct wait *wait)
{
	return wait->reason == REASON_TIMER || wait->clues & CLUE_SLEEP;
}

static bool is_surely_idle(const struct wait *wait)
{
	return wait->listens || wait->clues & CLUE_IDLE;
}

/* Such as a wait for the signal to start, or for other threads to end. It says nothing of where the loop is. */
static bool is_outside_loop(const struct pool *pool, const struct wait *wait)
{
	bool is_rare = wait->count < (uint64_t)RECURRING * pool->thread_count;

	if (wait->clues & CLUE_JOIN)
		return wait->count < (uint64_t)FAR_MORE_OFTEN * pool->thread_count;
	return is_rare && !wait->has_sleeper && !(wait->clues & (CLUE_FUTEX | CLUE_POLL | CLUE_IDLE)) &&
	       !wait->listens && pool->most_waits >= FAR_MORE_OFTEN * MAX(wait->count, (uint64_t)1) &&
	       (wait->reads_requests || wait->reason == REASON_PIPE || wait->reason == REASON_EVENT);
}

static bool is_named_as_stall(const struct pool *pool, const struct wait *wait, uint32_t below_depth)
{
	const struct node *node = node_of(pool, wait->path.site);

	/* A thread's first function is named after the thread, as in lock_keeper(), and not after this wait. */
	for (int seen = 0; seen < NAMED_CALLERS && node->own_depth > 1 && node->depth > below_depth;
	     node = node_of(pool, node->parent)) {
		if (node->origin != CODE_APPLICATION)
			continue;
		seen++;
		if (name_tells_of_stall(node->name, is_sleep(wait)))
			return true;
	}
	return false;
}

static uint32_t branch_of(const struct pool *pool, const struct wait *wait)
{
	return call_tree_ancestor_at(pool->tree, wait->path.leaf, node_of(pool, pool->loop)->depth + 1);
}

/* What is below `top`, but for the call that waits. */
static struct sums sums_beside(const struct pool *pool, const struct wait *wait, uint32_t top)
{
	uint32_t site_depth = node_of(pool, wait->path.site)->depth;
	uint32_t call = call_tree_ancestor_at(pool->tree, wait->path.leaf, site_depth + 1);
	const struct sums *all = &pool->sums[top], *own = &pool->sums[call];

	if (site_depth < node_of(pool, top)->depth)
		return (struct sums){ 0 };
	/* A script calls the kernel with no frame between. */
	if (call == wait->path.site)
		return (struct sums){ .work = all->work - own->own_kernel_work, .waits = all->waits - 1 };
	return (struct sums){ .work = all->work - own->work, .waits = all->waits - own->waits };
}

static struct sums sums_in_branch(const struct pool *pool, const struct wait *wait)
{
	uint32_t branch = branch_of(pool, wait);
	return branch == pool->loop ? (struct sums){ 0 } : sums_beside(pool, wait, branch);
}

static bool is_much(const struct pool *pool, float work, float least)
{
	return work >= least && work >= WORK_SHARE * pool->sums[pool->root].work;
}

static bool looks_like_stall(const struct pool *pool, const struct wait *wait)
{
	return wait->clues & CLUE_RESULT || wait->reads_replies ||
	       is_named_as_stall(pool, wait, node_of(pool, pool->loop)->depth);
}

/* How much speaks against this being where the loop waits for work. Only the order matters: CPU time outweighs other
 * waits, and any one clue outweighs depth. */
static double doubt_of_idleness(const struct pool *pool, const struct wait *wait)
{
	static const struct {
		double surely_idle, requests, sleeper, some_work, other_waits, no_source, work, name, frame;
	} points = { -20, -8, -2, 1, 2.5, 3, 4, 5, 0.01 };
	struct sums beside = sums_in_branch(pool, wait);

	return points.surely_idle * is_surely_idle(wait) + points.requests * wait->reads_requests +
	       points.sleeper * wait->has_sleeper + points.other_waits * (beside.waits > 0) +
	       points.no_source * (is_sleep(wait) || wait->reason == REASON_CHILD || wait->reason == REASON_LOCK) +
	       (is_much(pool, beside.work, SURE_WORK) ? points.work
						      : points.some_work * is_much(pool, beside.work, SOME_WORK)) +
	       points.name * looks_like_stall(pool, wait) + points.frame * node_of(pool, wait->path.site)->own_depth;
}

/* Of two alike, the one that comes first in the code: a loop gets its work before it does it. */
static struct wait *choose_idle_wait(const struct pool *pool)
{
	struct wait *best = NULL;
	double least = 0;

	for (size_t i = 0; i < pool->wait_count; i++) {
		struct wait *wait = pool->waits[i];
		if (is_outside_loop(pool, wait))
			continue;
		double doubt = doubt_of_idleness(pool, wait);
		uint64_t address = node_of(pool, branch_of(pool, wait))->called_from;
		uint64_t best_address = best ? node_of(pool, branch_of(pool, best))->called_from : 0;
		if (!best || doubt < least ||
		    (doubt == least &&
		     (address != best_address ? address < best_address : wait->path.address < best->path.address))) {
			best = wait;
			least = doubt;
		}
	}
	return best;
}

/* A thread that is never out of work has no idle wait to compare with. Its stall still shows, as work both beside the
 * wait and further out. Work that ends early is the program's start, not its loop. */
static bool is_deep_in_work(const struct shape *shape, const struct pool *pool, const struct wait *wait)
{
	uint32_t child = wait->path.leaf;
	uint64_t started = shape->start_ns / NS_PER_SECOND + STARTUP_SECONDS;

	for (uint32_t node = wait->path.site; node_of(pool, node)->depth;
	     child = node, node = node_of(pool, node)->parent) {
		if (child == wait->path.leaf || !is_much(pool, sums_beside(pool, wait, child).work, SURE_WORK))
			continue;
		float outer = 0;
		for (size_t i = 0; i < pool->visit_count; i++) {
			const struct visit *visit = &pool->visits[i];
			if (visit->last_second > started &&
			    call_tree_ancestor_at(pool->tree, visit->node, node_of(pool, child)->depth) != child)
				outer += visit->user_work;
		}
		return outer >= MAX(SURE_WORK, OUTER_WORK_SHARE * pool->sums[pool->root].work);
	}
	return false;
}

static enum evidence judge_chosen(const struct shape *shape, const struct pool *pool, const struct wait *wait)
{
	bool is_alone = wait->path.caller == pool->loop && pool->wait_count == 1;

	if (is_named_as_stall(pool, wait, is_alone ? 0 : node_of(pool, pool->loop)->depth))
		return EVIDENCE_NAME;
	if (wait->has_sleeper)
		return EVIDENCE_ASLEEP;
	if (wait->clues & CLUE_RESULT && wait->count >= RECURRING)
		return EVIDENCE_NAME;
	if (wait->reason == REASON_CHILD || (wait->reason == REASON_LOCK && !(wait->clues & CLUE_POLL)))
		return EVIDENCE_DOUBT;
	/* An event loop often calls its handlers from the function that polls. */
	if (!(wait->clues & CLUE_POLL) && is_alone && is_deep_in_work(shape, pool, wait))
		return EVIDENCE_BESIDE_WORK;
	return EVIDENCE_LOOP;
}

static enum evidence judge_other(const struct pool *pool, const struct wait *wait, const struct wait *chosen)
{
	struct sums beside = sums_in_branch(pool, wait);
	bool has_work = is_much(pool, beside.work, SOME_WORK);
	bool is_own_call = wait->path.caller == pool->loop;
	bool is_as_shallow = node_of(pool, wait->path.site)->own_depth <= node_of(pool, chosen->path.site)->own_depth;

	if (has_work && is_much(pool, beside.work, SURE_WORK))
		return EVIDENCE_BESIDE_WORK;
	if (looks_like_stall(pool, wait))
		return wait->reads_replies ? EVIDENCE_OUTGOING : EVIDENCE_NAME;
	if (!is_own_call && branch_of(pool, wait) == branch_of(pool, chosen) && wait->path.site == chosen->path.site)
		return EVIDENCE_LOOP;
	if (has_work || beside.waits)
		return EVIDENCE_BESIDE_WORK;
	if (wait->has_sleeper && is_as_shallow && !chosen->has_sleeper)
		return EVIDENCE_ASLEEP;
	/* Such as a server that polls, and then accepts; or a loop that calls one function with two timeouts. */
	if ((wait->clues & CLUE_POLL && is_as_shallow && !is_sleep(wait)) ||
	    (wait->path.leaf == chosen->path.leaf && wait->reason == chosen->reason &&
	     wait->count < (uint64_t)FAR_MORE_OFTEN * pool->thread_count))
		return EVIDENCE_LOOP;
	if (pool->most_waits < RECURRING && !chosen->has_sleeper && is_as_shallow && !is_surely_idle(chosen))
		return EVIDENCE_OUTSIDE_LOOP;
	return EVIDENCE_SECOND_WAIT;
}

/* A client's socket is read both between requests and within one. The read between them is further out. Unlike a
 * read of the client's greeting, it is not much rarer, nor far shorter. */
static enum evidence judge_request(const struct pool *pool, const struct wait *wait)
{
	for (size_t i = 0; i < pool->wait_count; i++) {
		const struct wait *other = pool->waits[i];
		if (other->reads_requests && other->count * 2 >= wait->count && !wait->has_sleeper &&
		    (other->count > pool->thread_count || other->waited_ns * FAR_MORE_OFTEN >= wait->waited_ns) &&
		    node_of(pool, other->path.site)->own_depth < node_of(pool, wait->path.site)->own_depth)
			return EVIDENCE_SECOND_WAIT;
	}
	return EVIDENCE_INCOMING;
}

static enum evidence judge_wait(const struct shape *shape, const struct pool *pool, const struct wait *wait,
				const struct wait *chosen)
{
	if (wait->clues & CLUE_IDLE)
		return EVIDENCE_KNOWN_FRAME;
	if (wait->listens)
		return EVIDENCE_INCOMING;
	if (wait->clues & CLUE_KERNEL_THREAD || (wait->path.has_runtime && wait->path.caller == wait->path.leaf &&
						 wait->clues & CLUE_FUTEX && !node_of(pool, wait->path.site)->depth))
		return EVIDENCE_NO_APPLICATION;
	if (wait->reads_requests)
		return judge_request(pool, wait);
	if (wait->clues & CLUE_PARTIAL)
		return wait->has_sleeper ? EVIDENCE_ASLEEP : wait->clues & CLUE_EPOLL ? EVIDENCE_LOOP : EVIDENCE_DOUBT;
	if (!chosen || is_outside_loop(pool, wait))
		return EVIDENCE_OUTSIDE_LOOP;
	return wait == chosen ? judge_chosen(shape, pool, wait) : judge_other(pool, wait, chosen);
}

static void sum_up(struct pool *pool)
{
	bool has_loop = false;

	for (const struct visit *visit = pool->visits; visit < pool->visits + pool->visit_count; visit++) {
		float kernel_work = KERNEL_WORK_WEIGHT * visit->kernel_work;
		pool->sums[visit->node].own_kernel_work += kernel_work;
		pool_add_to_path(pool, visit->node,
				 &(struct sums){ .work = visit->user_work + kernel_work, .waits = visit->has_stalled });
	}
	for (size_t i = 0; i < pool->wait_count; i++) {
		pool_add_to_path(pool, pool->waits[i]->path.leaf, &(struct sums){ .waits = 1 });
		pool->most_waits = MAX(pool->most_waits, pool->waits[i]->count);
	}
	pool->loop = pool->root = call_tree_ancestor_at(pool->tree, pool->waits[0]->path.leaf, 0);
	for (size_t i = 0; i < pool->wait_count; i++) {
		uint32_t caller = pool->waits[i]->path.caller;
		if (!is_outside_loop(pool, pool->waits[i]))
			pool->loop = TAKE_OR(has_loop, true) ? call_tree_fork(pool->tree, pool->loop, caller) : caller;
	}
}

static bool have_same_site_and_caller(const struct pool *pool, const struct wait *one, const struct wait *other)
{
	const struct node *left = node_of(pool, one->path.site), *right = node_of(pool, other->path.site);

	return strcmp(left->name ?: "", right->name ?: "") == 0 &&
	       strcmp(node_of(pool, left->parent)->name ?: "", node_of(pool, right->parent)->name ?: "") == 0;
}

/* A poll that has not ended has no descriptor yet. The same code was seen to wait for clients when called elsewhere. */
static void share_sockets(const struct pool *pool)
{
	for (size_t i = 0; i < pool->wait_count; i++) {
		struct wait *wait = pool->waits[i];
		if (!(wait->clues & CLUE_POLL) || wait->count > pool->thread_count || wait->reads_replies)
			continue;
		for (size_t other = 0; other < MIN(pool->wait_count, (size_t)MAX_COMPARED_WAITS); other++)
			wait->reads_requests |= pool->waits[other]->reads_requests &&
						have_same_site_and_caller(pool, wait, pool->waits[other]);
	}
}

static int judge_pool(const struct shape *shape, struct pool *pool, struct work_memory *memory)
{
	share_sockets(pool);
	sum_up(pool);

	const struct wait *chosen = choose_idle_wait(pool);
	for (size_t i = 0; i < pool->wait_count; i++)
		pool->waits[i]->verdict = judge_wait(shape, pool, pool->waits[i], chosen);

	bool is_sure = chosen && evidence_activity(chosen->verdict) == ACTIVITY_IDLE && !is_sleep(chosen) &&
		       chosen->count >= RECURRING && chosen->count > pool->active_count &&
		       !(chosen->clues & CLUE_PARTIAL);
	int err = is_sure ? work_memory_add(pool, memory) : 0;

	for (size_t i = 0; i < pool->visit_count; i++)
		pool_add_to_path(pool, pool->visits[i].node, NULL);
	for (size_t i = 0; i < pool->wait_count; i++)
		pool_add_to_path(pool, pool->waits[i]->path.leaf, NULL);
	return err;
}

static int compare_numbers(uint32_t left, uint32_t right)
{
	return (left > right) - (left < right);
}

static int compare_visits(const void *left, const void *right, void *shape)
{
	return compare_numbers(pool_of(shape, ((const struct visit *)left)->thread),
			       pool_of(shape, ((const struct visit *)right)->thread));
}

static int compare_waits(const void *left, const void *right, void *shape)
{
	return compare_numbers(pool_of(shape, (*(struct wait *const *)left)->thread),
			       pool_of(shape, (*(struct wait *const *)right)->thread));
}

struct members {
	uint32_t count;
	uint32_t active_count;
	bool spans_processes;
};

static void count_members(struct shape *shape, struct members *members)
{
	for (uint32_t i = 0; i < shape->threads.count; i++) {
		const struct thread *thread = &shape->threads.items[i];
		uint32_t pool = pool_of(shape, i);
		members[pool].count++;
		members[pool].active_count += thread->has_moved;
		members[pool].spans_processes |= thread->process != shape->threads.items[pool].process;
		if (thread->has_wait && !thread->has_moved && thread->waited_ns >= shape->duration_ns / 2)
			shape->waits.items[thread->wait].has_sleeper = true;
	}
}

int shape_judge(struct shape *shape, struct work_memory *memory)
{
	CLEANUP(free) struct sums *sums = calloc(shape->tree.nodes.count + 1, sizeof(*sums));
	CLEANUP(free) struct members *members = calloc(shape->threads.count + 1, sizeof(*members));
	CLEANUP(free) struct wait **waits = (struct wait **)calloc(shape->waits.count + 1, sizeof(struct wait *));
	size_t next_visit = 0;

	if (!sums || !members || !waits || ARRAY_RESERVE(shape->visits, 1) || !shape->visits.items)
		return -ENOMEM;

	const struct visit *visits = shape->visits.items;
	work_memory_begin_window(memory);
	count_members(shape, members);
	for (size_t i = 0; i < shape->waits.count; i++)
		waits[i] = &shape->waits.items[i];
	qsort_r((void *)waits, shape->waits.count, sizeof(struct wait *), compare_waits, shape);
	qsort_r(shape->visits.items, shape->visits.count, sizeof(*visits), compare_visits, shape);

	for (size_t first = 0; first < shape->waits.count;) {
		uint32_t id = pool_of(shape, waits[first]->thread);
		struct pool pool = { &shape->tree,
				     sums,
				     waits + first,
				     .thread_count = members[id].count,
				     .active_count = members[id].active_count,
				     .process = members[id].spans_processes ? 0 : shape->threads.items[id].process };
		for (; first < shape->waits.count && pool_of(shape, waits[first]->thread) == id; first++)
			pool.wait_count++;
		while (next_visit < shape->visits.count && pool_of(shape, visits[next_visit].thread) < id)
			next_visit++;
		pool.visits = visits + next_visit;
		for (; next_visit < shape->visits.count && pool_of(shape, visits[next_visit].thread) == id;
		     next_visit++)
			pool.visit_count++;
		if (judge_pool(shape, &pool, memory))
			return -ENOMEM;
	}
	ARRAY_FOREACH(wait, shape->waits)
		work_memory_recall(shape, memory, wait);
	return 0;
}
