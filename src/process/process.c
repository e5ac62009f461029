#include "process/process.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "target/maps.h"

#define SCAN_RETRY_NS (200 * NS_PER_MS)
/* A task can run, and be sampled, for a moment after its PID has gone. */
#define EXIT_GRACE_NS (100 * NS_PER_MS)

struct processes {
	struct target_io *io;
	struct processes_hooks hooks;
	/* PID to the latest struct process *. */
	struct table by_pid;
	uint64_t last_serial;
	uint64_t gaps;
	uint64_t gap_end_ns;
};

int processes_new(struct target_io *io, const struct processes_hooks *hooks, struct processes **ret)
{
	struct processes *processes = calloc(1, sizeof(*processes));
	if (!processes)
		return -ENOMEM;

	*processes = (struct processes){ io, *hooks, TABLE_OF(uint32_t, struct process *), 0, 0, 0 };
	*ret = processes;
	return 0;
}

static void process_unref(struct process *process)
{
	while (process && --process->references == 0) {
		struct process *parent = process->parent;
		history_release(&process->history);
		free(process);
		process = parent;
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
	table_release(&processes->by_pid);
	free(processes);
}

/* Adds a process in its place in time: it ends the one before it, and is ended by the one after. */
static struct process *add(struct processes *processes, uint32_t pid, uint64_t from_ns)
{
	CLEANUP(free) struct process *process = calloc(1, sizeof(*process));
	struct process **link = process ? table_insert(&processes->by_pid, &pid, NULL) : NULL;
	if (!link) {
		/* Its samples must not be read against the program before it. */
		link = table_find(&processes->by_pid, &pid);
		if (link && (*link)->from_ns <= from_ns)
			(*link)->until_ns = MIN((*link)->until_ns, from_ns);
		return NULL;
	}

	*process = (struct process){ .serial = ++processes->last_serial, .pid = pid, .tid = pid, .references = 1 };
	process->from_ns = from_ns;
	process->until_ns = FOREVER;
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

static struct process *latest_from(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process **latest = table_find(&processes->by_pid, &pid);
	struct process *process = latest ? *latest : NULL;

	while (process && process->from_ns > time_ns)
		process = process->earlier;
	return process;
}

struct process *processes_find(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = latest_from(processes, pid, time_ns);
	return process && time_ns < process->until_ns ? process : NULL;
}

static struct process *find_or_add(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	struct process *process = latest_from(processes, pid, time_ns);

	if (process && time_ns < process->until_ns)
		return process;

	/* What /proc shows now may not be what ran during a gap, so a process first seen in one ends with it. */
	uint64_t from_ns = process ? process->until_ns : 0;
	process = add(processes, pid, time_ns < processes->gap_end_ns ? from_ns : MAX(from_ns, processes->gap_end_ns));
	if (process && time_ns < processes->gap_end_ns)
		process->until_ns = MIN(process->until_ns, processes->gap_end_ns);
	return process;
}

static struct process *apply_fork(struct processes *processes, const struct change *change)
{
	if (change->pid != change->tid)
		return NULL;

	struct process *parent =
		change->parent_pid ? find_or_add(processes, change->parent_pid, change->time_ns) : NULL;
	struct process *child = add(processes, change->pid, change->time_ns);
	if (child && parent) {
		child->parent = parent;
		parent->references++;
		child->ancestors[0] = parent->pid;
		memcpy(child->ancestors + 1, parent->ancestors, sizeof(child->ancestors) - sizeof(child->ancestors[0]));
	}
	return child;
}

static struct process *apply_map(struct processes *processes, const struct change *change)
{
	struct process *process = find_or_add(processes, change->pid, change->time_ns);
	CLEANUP(free) char *path = maps_tidy_path(change->name, change->file.inode);
	struct mapping mapping = {
		.start = change->address,
		.end = change->address + change->size,
		.offset = change->offset,
		.from_ns = change->time_ns,
		.seen_ns = change->time_ns,
		.file = change->file,
		.path = path,
	};

	/* A history with a hole could give old names to new code. */
	if (process && (!path || history_add(&process->history, &mapping) == -ENOMEM))
		process->until_ns = change->time_ns;
	return process;
}

static void apply_gap(struct processes *processes, uint64_t time_ns, uint64_t length_ns)
{
	processes->gaps++;
	processes->gap_end_ns = time_ns + length_ns;
	TABLE_FOREACH(struct process *, latest, &processes->by_pid)
		if (process_is_alive(*latest))
			(*latest)->until_ns = MAX(time_ns, (*latest)->from_ns);
}

struct process *processes_apply(struct processes *processes, const struct change *change)
{
	struct process *process = NULL;

	if (change->type == CHANGE_GAP) {
		apply_gap(processes, change->time_ns, change->size);
	} else if (!change->pid) {
		return NULL;
	} else if (change->type == CHANGE_FORK) {
		process = apply_fork(processes, change);
	} else if (change->type == CHANGE_MAP) {
		process = apply_map(processes, change);
	} else if (change->type == CHANGE_EXEC) {
		process = add(processes, change->pid, change->time_ns);
		if (process)
			process->is_complete = true;
	} else if (change->type == CHANGE_EXIT) {
		process = processes_find(processes, change->pid, change->time_ns);
		if (process && change->pid == change->tid)
			process->leader_exit_ns = change->time_ns;
	}
	return process;
}

struct mapping *process_find_mapping(struct process *process, uint64_t address, uint64_t time_ns)
{
	for (; process; process = process->parent) {
		struct mapping *mapping = history_find(&process->history, address, time_ns);
		if (mapping)
			return mapping;
		time_ns = process->from_ns;
	}
	return NULL;
}

static void visit_as_of(mapping_list *mappings, uint64_t time_ns, void (*visit)(struct mapping *, void *),
			void *context)
{
	ARRAY_FOREACH(mapping, *mappings)
		if (mapping->from_ns <= time_ns && time_ns < mapping->until_ns)
			visit(mapping, context);
}

static void visit_inherited(struct process *child, void (*visit)(struct mapping *, void *), void *context)
{
	for (; child->parent; child = child->parent) {
		visit_as_of(&child->parent->history.current, child->from_ns, visit, context);
		visit_as_of(&child->parent->history.replaced, child->from_ns, visit, context);
	}
}

void process_visit_mappings(struct process *process, void (*visit)(struct mapping *mapping, void *context),
			    void *context)
{
	ARRAY_FOREACH(mapping, process->history.current)
		visit(mapping, context);
	visit_inherited(process, visit, context);
}

/* The ancestor whose mappings are missing, or NULL if none are. */
static struct process *first_incomplete(struct process *process)
{
	while (!process->is_complete && process->parent)
		process = process->parent;
	return process->is_complete ? NULL : process;
}

static void add_older(struct mapping *mapping, void *context)
{
	struct process *process = context;

	if (history_add_older(&process->history, mapping))
		process->is_complete = false;
}

static void inherit(struct process *process)
{
	process->is_complete = !first_incomplete(process);
	visit_inherited(process, add_older, process);
	process_unref(TAKE(process->parent));
}

static bool scan(struct processes *processes, struct process *process)
{
	uint64_t now_ns = clock_monotonic_ns();
	mapping_list found = { 0 };

	if (!process_is_alive(process) || now_ns < process->retry_scan_ns)
		return false;

	/* A main thread that has exited shows nothing, but the next sample may name a thread that does. */
	int err = maps_read(processes->io, process->pid, process->tid, &found);
	if (err != -ESRCH || process->tid != process->pid)
		process->retry_scan_ns = now_ns + SCAN_RETRY_NS;
	if (err)
		return false;

	/* What was read may be newer than the changes seen so far, or even belong to another program. */
	processes->hooks.catch_up(processes->hooks.context);
	if (process_is_alive(process)) {
		inherit(process);
		process->is_complete = true;
		ARRAY_FOREACH(mapping, found)
			add_older(mapping, process);
	}
	mappings_release(&found);
	return process->is_complete;
}

static bool runs_task(const struct process *process, const struct sampled_task *task)
{
	return process->start_ns == task->start_ns && process->exec_count == task->exec_count;
}

/* A program that ran on through a gap still has the mappings that it had before. */
static void bridge_gap(struct process *process, const struct sampled_task *task)
{
	if (process->start_ns || process->parent || first_incomplete(process) != process || process_is_alive(process) ||
	    !process->earlier || !task->start_ns || !runs_task(process->earlier, task))
		return;
	process->parent = process->earlier;
	process->parent->references++;
}

/* Another program has the PID from that time, but no longer than the one before was known to: /proc does not show what
 * ran inside a gap. */
static struct process *succeed(struct processes *processes, const struct process *before, uint64_t time_ns)
{
	uint64_t until_ns = before->until_ns;
	struct process *process = add(processes, before->pid, time_ns);

	if (process)
		process->until_ns = MIN(process->until_ns, until_ns);
	return process;
}

struct process *processes_see(struct processes *processes, const struct sampled_task *task)
{
	struct process *process = find_or_add(processes, task->pid, task->time_ns);

	if (process && process->start_ns && task->start_ns && !runs_task(process, task))
		process = succeed(processes, process, task->time_ns);
	if (!process)
		return NULL;

	bridge_gap(process, task);
	process->tid = task->tid;
	if (task->start_ns) {
		process->start_ns = task->start_ns;
		process->exec_count = task->exec_count;
	}

	if (first_incomplete(process) && !scan(processes, process) && process->parent)
		scan(processes, first_incomplete(process));
	return process;
}

struct pruning {
	struct processes *processes;
	uint64_t before_ns;
	uint64_t counted_before_ns;
	uint64_t now_ns;
};

/* Threads can outlive the main one, and a process added by a late sample has had its exit already. */
static void notice_end(struct process *process, const struct pruning *pruning)
{
	bool may_have_ended = process->leader_exit_ns || (!process->is_complete && !process->parent);

	if (process_is_alive(process) && may_have_ended && kill((pid_t)process->pid, 0) && errno == ESRCH)
		process->until_ns = pruning->now_ns + EXIT_GRACE_NS;
}

static bool prune_pid(UNUSED const void *key, void *value, void *context)
{
	const struct pruning *pruning = context;
	struct process **latest = value;

	for (struct process **link = latest; *link;) {
		struct process *process = *link;
		uint64_t before_ns = process->has_counts ? pruning->counted_before_ns : pruning->before_ns;

		notice_end(process, pruning);
		if (process->until_ns < before_ns) {
			*link = process->earlier;
			forget(pruning->processes, process);
			continue;
		}
		if (process->parent && process->from_ns < pruning->before_ns && !first_incomplete(process))
			inherit(process);
		if (process->references == 1)
			history_prune(&process->history, before_ns);
		link = &process->earlier;
	}
	return !*latest;
}

void processes_prune(struct processes *processes, uint64_t before_ns, uint64_t counted_before_ns)
{
	struct pruning pruning = { processes, before_ns, MIN(before_ns, counted_before_ns), clock_monotonic_ns() };
	table_remove_if(&processes->by_pid, prune_pid, &pruning);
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
