/* One process's mappings: applying perf's records of them, and looking them up. */
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "process/internal.h"

void process_miss_mapping(struct process *process, const struct mapping *mapping, uint64_t time_ns)
{
	struct coverage *coverage = &process->coverage;
	uint64_t *missed_ns = mapping->path[0] ? &coverage->missed_file_ns : &coverage->missed_anonymous_ns;

	*missed_ns = MAX(*missed_ns, time_ns);
	coverage->is_complete = false;
}

void process_drop_mappings(struct process *process)
{
	struct mapping_pool *pool = &process->owner->pool;

	history_clear(pool, &process->history);
	process->own_bytes = 0;
	process->coverage.is_complete = false;
	process->coverage.missed_file_ns = process->coverage.missed_anonymous_ns = pool->now_ns;
}

void process_remove_range(struct process *process, uint64_t start, uint64_t end, uint64_t time_ns)
{
	struct processes *processes = process->owner;
	if (!history_first_in(&process->history, start, end))
		return;

	struct memory_mark before = share_mark(processes);
	int err = history_remove(&processes->pool, &process->history, start, end, time_ns);
	share_charge(process, before);
	if (!err && share_has_room(process))
		return;

	/* Removing takes memory too: for the old version, and where a mapping is cut in two. */
	before = share_mark(processes);
	history_prune(&processes->pool, &process->history, FOREVER);
	share_charge(process, before);
	if (err || processes_bytes(processes) > processes->max_bytes ||
	    process->own_bytes > processes_share_bytes(processes) + processes_share_bytes(processes) / 2) {
		process_drop_mappings(process);
		process->history.changed_ns = MAX(process->history.changed_ns, time_ns);
		process->is_over_share |= process->is_target;
	}
}

bool process_fill(struct process *process, const struct mapping *mapping)
{
	if (!share_has_room(process)) {
		process->is_over_share |= process->is_target;
		return false;
	}

	struct memory_mark before = share_mark(process->owner);
	int err = history_fill(&process->owner->pool, &process->history, mapping);
	share_charge(process, before);
	return !err;
}

/* A program is never unloaded, so what covers its code cannot be another's that only got the same addresses. */
bool process_has_huge_copy(const struct process *process, const struct mapping *mapping)
{
	if (!mapping_may_be_huge_copy(mapping))
		return false;

	const struct mapping *known = history_first_in(&process->history, mapping->start, mapping->end);
	return known && known->is_program && known->start < mapping->start + HUGE_PAGE_BYTES &&
	       known->end > mapping->end - HUGE_PAGE_BYTES;
}

/* The kernel maps the program first. It may have more than one executable segment. */
static bool is_of_program(struct process *process, const struct mapping *mapping)
{
	if (!mapping->file.inode || !mapping->path[0])
		return false;
	if (TAKE_OR(process->awaits_program, false))
		process->program = mapping->file;
	return memcmp(&process->program, &mapping->file, sizeof(mapping->file)) == 0;
}

void process_apply_map(struct process *process, const struct change *change)
{
	char path[PATH_MAX];
	size_t length = MIN(mapping_path_length(change->name, change->file.inode), sizeof(path) - 1);
	struct mapping mapping = {
		.start = change->address,
		.end = change->address + change->size,
		.offset = change->offset,
		.from_ns = change->time_ns,
		.seen_ns = change->time_ns,
		.file = change->file,
		.path = memcpy(path, change->name, length),
	};

	path[length] = '\0';
	unloading_note_map(process, change);
	const struct mapping *known = history_first_in(&process->history, mapping.start, mapping.end);
	/* A JIT compiler turns the same pages executable again and again. */
	if (known && !known->path[0] && !path[0] && known->start <= mapping.start && known->end >= mapping.end)
		return;
	if (process_has_huge_copy(process, &mapping))
		return;

	mapping.is_program = is_of_program(process, &mapping);
	if (known && path[0])
		process->history.changed_ns = change->time_ns;
	if (known)
		process_remove_range(process, mapping.start, mapping.end, change->time_ns);
	if (!process_fill(process, &mapping))
		process_miss_mapping(process, &mapping, change->time_ns);
}

/* A lost record may have replaced any mapping, but for those that no program unloads. */
static bool is_in_doubt(const struct process *process, const struct mapping *mapping, uint64_t time_ns)
{
	return time_ns >= process->coverage.doubt_ns && mapping->seen_ns < process->coverage.gap_end_ns &&
	       !(process->is_identified && mapping_is_permanent(mapping));
}

static struct mapping *find_own(const struct process *process, uint64_t address, uint64_t time_ns)
{
	struct mapping *mapping = history_find(&process->history, address, time_ns);
	return mapping && !is_in_doubt(process, mapping, time_ns) ? mapping : NULL;
}

struct mapping *process_find_mapping(const struct process *process, uint64_t address, uint64_t time_ns)
{
	const struct coverage *coverage = &process->coverage;
	struct mapping *mapping = find_own(process, address, time_ns);

	/* The ancestor's mapping is right only if the process is known to have put nothing over it. */
	if (mapping || !process->unread_ancestor || process->history.changed_ns > process->forked_ns ||
	    MAX(coverage->missed_file_ns, coverage->missed_anonymous_ns) > process->forked_ns)
		return mapping;

	const struct mapping *later = mapping_tree_find(process->history.present, address);
	return later ? NULL : find_own(process->unread_ancestor, address, process->forked_ns);
}

struct mapping *process_program(const struct process *process)
{
	/* Little is ever mapped below a program. */
	enum {
		MAX_BELOW = 64
	};
	const struct process *source = process;

	for (; source; source = source == process ? process->unread_ancestor : NULL) {
		struct mapping *mapping = mapping_tree_next(source->history.present, 0);
		for (int i = 0; mapping && i < MAX_BELOW; i++) {
			if (mapping->is_program)
				return mapping;
			mapping = mapping_tree_next(source->history.present, mapping->end);
		}
	}
	return NULL;
}

struct mapping *process_loaded_program(const struct process *process)
{
	enum {
		MAX_MAPPINGS = 4096
	};
	const struct mapping_tree *tree = (process->unread_ancestor ?: process)->history.present;
	struct mapping *mapping = mapping_tree_next(tree, 0), *program = NULL;
	bool runs_loader = false;

	for (int i = 0; mapping && i < MAX_MAPPINGS; i++, mapping = mapping_tree_next(tree, mapping->end)) {
		if (mapping->is_program)
			runs_loader = mapping_is_loader(mapping);
		else if (mapping->path[0] == '/' && !strstr(text_base_name(mapping->path), ".so") &&
			 (!program || mapping->from_ns <= program->from_ns))
			/* The loader maps the program before all else, and each later file lower. */
			program = mapping;
	}
	return runs_loader ? program : NULL;
}

struct inherited_visit {
	const struct process *process;
	void (*visit)(struct mapping *mapping, void *context);
	void *context;
};

static void visit_if_inherited(struct mapping *mapping, void *context)
{
	const struct inherited_visit *inherited = context;
	const struct process *process = inherited->process;

	if (!mapping_tree_find(process->history.present, mapping->start) &&
	    process_find_mapping(process, mapping->start, process->from_ns) == mapping)
		inherited->visit(mapping, inherited->context);
}

/* With a reference held, a change made meanwhile goes to a copy. */
static void visit_held(struct process *process, void (*visit)(struct mapping *, void *), void *context)
{
	struct mapping_pool *pool = &process->owner->pool;
	struct mapping_tree *tree = mapping_tree_share(process->history.present);

	mapping_tree_visit(tree, visit, context);
	mapping_tree_drop(pool, tree);
}

void process_visit_mappings(struct process *process, void (*visit)(struct mapping *mapping, void *context),
			    void *context)
{
	visit_held(process, visit, context);
	if (process->unread_ancestor)
		visit_held(process->unread_ancestor, visit_if_inherited,
			   &(struct inherited_visit){ process, visit, context });
}
