/* Which process had a PID when. */
#include <string.h>

#include "base/clock.h"
#include "process/internal.h"

#define PROCESS_BYTES (sizeof(struct process) + MALLOC_OVERHEAD_BYTES)
/* A task can run, and be sampled, for a moment after its PID has gone. */
#define EXIT_GRACE_NS (100 * NS_PER_MS)
/* A process that is no target, and whose exit may have been missed, is asked after at one prune in this many. */
#define BYSTANDER_CHECK_PRUNES 16
/* One that is older than this and still no target is unlikely to become one and end before it can be read. */
#define SETTLED_AGE_NS (2 * NS_PER_SECOND)

int processes_new(size_t max_bytes, const struct processes_hooks *hooks, struct processes **ret)
{
	struct processes *processes = malloc(sizeof(*processes));
	if (!processes)
		return -ENOMEM;

	*processes = (struct processes){
		.hooks = *hooks,
		.by_pid = TABLE_OF(uint32_t, struct process *),
		.last_read = TABLE_OF(uint64_t, struct mapping_tree *),
		.max_bytes = max_bytes,
	};
	mapping_pool_init(&processes->pool);
	*ret = processes;
	return 0;
}

void process_unref(struct process *process)
{
	while (process && --process->references == 0) {
		struct process *ancestor = process->unread_ancestor;
		history_clear(&process->owner->pool, &process->history);
		process->owner->pool.bytes -= PROCESS_BYTES;
		free(process);
		process = ancestor;
	}
}

static void forget(struct processes *processes, struct process *process)
{
	if (processes->hooks.forget)
		processes->hooks.forget(process, processes->hooks.context);
	process->notes = NULL;
	process_unref(process);
}

void processes_free(struct processes *processes)
{
	if (!processes)
		return;

	TABLE_FOREACH(struct process *, latest, &processes->by_pid) {
		for (struct process *process = *latest, *earlier; process; process = earlier) {
			earlier = process->earlier;
			forget(processes, process);
		}
	}
	processes_prune_last_read(processes, true);
	mapping_tree_free_spares(&processes->pool);
	mapping_pool_release(&processes->pool);
	table_release(&processes->last_read);
	table_release(&processes->by_pid);
	free(processes);
}

static void cast_doubt(struct process *process, uint64_t start_ns, uint64_t end_ns)
{
	struct coverage *coverage = &process->coverage;

	coverage->doubt_ns = MIN(coverage->doubt_ns, start_ns);
	coverage->gap_end_ns = MAX(coverage->gap_end_ns, end_ns);
	coverage->missed_file_ns = MAX(coverage->missed_file_ns, end_ns);
	coverage->missed_anonymous_ns = MAX(coverage->missed_anonymous_ns, end_ns);
}

/* Adds a process in its place in time: it ends the one before it, and is ended by the one after. */
static struct process *add(struct processes *processes, uint32_t pid, uint64_t from_ns)
{
	CLEANUP(free) struct process *process = malloc(sizeof(*process));
	struct process **link = process ? table_insert(&processes->by_pid, &pid, NULL) : NULL;
	if (!link) {
		/* Its samples must not be read against the program before it. */
		link = table_find(&processes->by_pid, &pid);
		if (link && (*link)->from_ns <= from_ns)
			(*link)->until_ns = MIN((*link)->until_ns, from_ns);
		return NULL;
	}

	*process = (struct process){
		.serial = ++processes->last_serial,
		.pid = pid,
		.tid = pid,
		.from_ns = from_ns,
		.until_ns = FOREVER,
		.owner = processes,
		.references = 1,
		.coverage.doubt_ns = FOREVER,
	};
	processes->pool.bytes += PROCESS_BYTES;
	if (from_ns < processes->gap_end_ns)
		cast_doubt(process, from_ns, processes->gap_end_ns);

	for (; *link && (*link)->from_ns > from_ns; link = &(*link)->earlier)
		process->until_ns = (*link)->from_ns;
	process->earlier = *link;
	if (process->earlier) {
		process->earlier->until_ns = MIN(process->earlier->until_ns, from_ns);
		memcpy(process->ancestors, process->earlier->ancestors, sizeof(process->ancestors));
	}
	*link = process;
	return TAKE(process);
}

static struct process *latest_from(const struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process **latest = table_find(&processes->by_pid, &pid);
	struct process *process = latest ? *latest : NULL;

	while (process && process->from_ns > time_ns)
		process = process->earlier;
	return process;
}

struct process *processes_find(const struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = latest_from(processes, pid, time_ns);
	return process && time_ns < process->until_ns ? process : NULL;
}

static struct process *find_or_add(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = latest_from(processes, pid, time_ns);

	if (process && time_ns < process->until_ns)
		return process;
	return add(processes, pid, process ? process->until_ns : 0);
}

static void inherit(struct process *child, struct process *parent)
{
	child->ancestors[0] = parent->pid;
	memcpy(child->ancestors + 1, parent->ancestors, sizeof(child->ancestors) - sizeof(child->ancestors[0]));
	child->history.present = mapping_tree_share(parent->history.present);
	child->history.changed_ns = parent->history.changed_ns;
	child->coverage = parent->coverage;
	child->unloading = parent->unloading;
	if (parent->coverage.is_complete)
		return;

	child->unread_ancestor = parent->unread_ancestor ? parent->unread_ancestor : parent;
	child->forked_ns = parent->unread_ancestor ? parent->forked_ns : child->from_ns;
	child->unread_ancestor->references++;
}

static struct process *apply_fork(struct processes *processes, const struct change *change)
{
	if (change->pid != change->tid)
		return NULL;

	struct process *parent =
		change->parent_pid ? find_or_add(processes, change->parent_pid, change->time_ns) : NULL;
	struct process *child = add(processes, change->pid, change->time_ns);
	if (child && parent)
		inherit(child, parent);
	return child;
}

static void apply_gap(struct processes *processes, uint64_t start_ns, uint64_t end_ns)
{
	processes->gaps++;
	processes->gap_end_ns = MAX(processes->gap_end_ns, end_ns);
	TABLE_FOREACH(struct process *, latest, &processes->by_pid)
		for (struct process *process = *latest; process && process->until_ns > start_ns;
		     process = process->earlier)
			cast_doubt(process, start_ns, end_ns);
}

struct process *processes_apply(struct processes *processes, const struct change *change)
{
	struct process *process = NULL;

	processes->pool.now_ns = MAX(processes->pool.now_ns, change->time_ns);
	if (change->type == CHANGE_GAP) {
		apply_gap(processes, change->time_ns, change->time_ns + change->size);
	} else if (!change->pid) {
		return NULL;
	} else if (change->type == CHANGE_FORK) {
		process = apply_fork(processes, change);
	} else if (change->type == CHANGE_MAP) {
		process = find_or_add(processes, change->pid, change->time_ns);
		if (process)
			process_apply_map(process, change);
	} else if (change->type == CHANGE_EXEC) {
		process = add(processes, change->pid, change->time_ns);
		if (process) {
			process->coverage.is_complete = true;
			process->awaits_program = change->time_ns >= processes->gap_end_ns;
		}
	} else if (change->type == CHANGE_EXIT) {
		process = processes_find(processes, change->pid, change->time_ns);
		if (process && change->pid == change->tid)
			process->leader_exit_ns = change->time_ns;
	}
	return process;
}

static bool runs_another_program(const struct process *process, const struct sampled_task *task)
{
	return process->start_ns && task->start_ns &&
	       (process->start_ns != task->start_ns || process->exec_count != task->exec_count);
}

struct process *processes_see(struct processes *processes, const struct sampled_task *task)
{
	processes->pool.now_ns = MAX(processes->pool.now_ns, task->time_ns);
	struct process *process = find_or_add(processes, task->pid, task->time_ns);

	/* The record of its fork or exec was lost. */
	if (process && runs_another_program(process, task))
		process = add(processes, task->pid, task->time_ns);
	if (!process)
		return NULL;

	/* A main thread that has exited shows nothing in /proc, but another thread may. */
	if (!process->read_ns && process->tid == process->pid && task->tid != process->pid)
		process->next_read_ns = 0;
	process->is_target = true;
	process->tid = task->tid;
	unloading_note_sample(process, task);
	if (task->start_ns) {
		process->is_identified |= task->time_ns < process->coverage.doubt_ns;
		process->start_ns = task->start_ns;
		process->exec_count = task->exec_count;
	}
	return process;
}

struct pruning {
	struct processes *processes;
	uint64_t before_ns;
	uint64_t counted_before_ns;
};

/* A process that was added by a late sample has had its exit already, and after a gap any may have. */
static bool may_have_ended(const struct process *process)
{
	bool may_have_missed_exit =
		(!process->coverage.is_complete && !process->unread_ancestor) || process->coverage.gap_end_ns;
	bool is_due = process->is_target || (process->serial + process->owner->prunes) % BYSTANDER_CHECK_PRUNES == 0;

	return process_is_alive(process) && (process->leader_exit_ns || (may_have_missed_exit && is_due));
}

static void prune_mappings(struct process *process, uint64_t before_ns)
{
	struct processes *processes = process->owner;
	struct memory_mark before = share_mark(processes);

	history_prune(&processes->pool, &process->history, before_ns);
	share_charge(process, before);
	process->retired_bytes = 0;
	if (!process->is_target && process->history.present && process->from_ns + SETTLED_AGE_NS < before_ns &&
	    share_is_short(processes))
		process_drop_mappings(process);
}

static bool prune_pid(UNUSED const void *key, void *value, void *context)
{
	const struct pruning *pruning = context;
	const struct processes_hooks *hooks = &pruning->processes->hooks;
	struct process **latest = value;

	for (struct process **link = latest; *link;) {
		struct process *process = *link;
		uint64_t before_ns = process->has_counts ? pruning->counted_before_ns : pruning->before_ns;

		uint64_t gone_ns =
			may_have_ended(process) && hooks->gone_by ? hooks->gone_by(process->pid, hooks->context) : 0;
		if (gone_ns)
			process->until_ns = gone_ns + EXIT_GRACE_NS;
		if (process->until_ns < before_ns) {
			*link = process->earlier;
			forget(pruning->processes, process);
			continue;
		}
		prune_mappings(process, before_ns);
		link = &process->earlier;
	}
	return !*latest;
}

void processes_prune(struct processes *processes, uint64_t before_ns, uint64_t counted_before_ns)
{
	struct pruning pruning = { processes, before_ns, MIN(before_ns, counted_before_ns) };

	processes->prunes++;
	table_remove_if(&processes->by_pid, prune_pid, &pruning);
	processes_prune_last_read(processes, share_is_short(processes));
	mapping_pool_collect(&processes->pool, before_ns);
}

void processes_visit(struct processes *processes, void (*visit)(struct process *process, void *context), void *context)
{
	TABLE_FOREACH(struct process *, latest, &processes->by_pid)
		for (struct process *process = *latest; process; process = process->earlier)
			visit(process, context);
}

uint64_t processes_gaps(const struct processes *processes)
{
	return processes->gaps;
}
