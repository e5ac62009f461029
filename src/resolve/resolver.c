#include "resolve/resolver.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "resolve/fp_allowlist.h"
#include "resolve/lock_names.h"
#include "resolve/process_maps.h"

/* The history of mappings may take this part of --max-memory, or this much without it. */
#define MAPPINGS_SHARE 12
#define MAX_MAPPING_BYTES (128 * MIB)
/* What is kept for the repeats of stacks may take this part of a window's memory, up to this much. */
#define REPEATS_SHARE 32
#define MAX_REPEAT_BYTES (16 * MIB)

static void open_mapping(struct mapping *mapping, void *context)
{
	const struct resolver *resolver = ((void **)context)[0];
	modules_open(resolver->namers.modules, ((void **)context)[1], mapping);
}

static void open_all_files(struct resolver *resolver, struct process *process)
{
	process_visit_mappings(process, open_mapping, (void *[]){ resolver, process });
}

/* Stacks that are counted in the kernel are read only when the window ends, perhaps after the files have gone. */
static bool counts_unproven(const struct resolver *resolver)
{
	return !(resolver->settings->copy_slots & (1 << SCRATCH_CPU));
}

static void apply_change(const struct change *change, void *context)
{
	struct resolver *resolver = context;

	resolver->change_count++;
	if (change->type == CHANGE_KERNEL_SYMBOL) {
		kallsyms_add(resolver->namers.kallsyms, change->address, change->size, change->name);
		return;
	}

	struct process *process = processes_apply(resolver->processes, change);
	struct process_notes *notes = process ? process->notes : NULL;
	if (change->type != CHANGE_MAP || !notes)
		return;

	if (process_code_changed_ns(process) == change->time_ns)
		fp_allowlist_withdraw(notes->proofs, resolver->programs);
	struct mapping *mapping = process_find_mapping(process, change->address, change->time_ns);
	if (mapping &&
	    ((mapping->path[0] && counts_unproven(resolver)) || runtimes_need_mapping(resolver->runtimes, mapping)))
		resolver->defer_mapping(change, resolver->context);
}

void resolver_see_mapping(struct resolver *resolver, uint32_t pid, uint64_t address, uint64_t time_ns)
{
	struct process *process = processes_find(resolver->processes, pid, time_ns);
	struct mapping *mapping = process ? process_find_mapping(process, address, time_ns) : NULL;

	if (mapping && counts_unproven(resolver))
		modules_open(resolver->namers.modules, process, mapping);
	if (mapping)
		runtimes_see_mapping(resolver->runtimes, process, mapping);
}

void resolver_catch_up(struct resolver *resolver)
{
	sideband_deliver(resolver->sideband, apply_change, resolver);
}

static void catch_up(void *context)
{
	resolver_catch_up(context);
}

static void forget_process(struct process *process, void *context)
{
	const struct resolver *resolver = context;
	struct process_notes *notes = process->notes;

	runtimes_forget(resolver->runtimes, process);

	if (notes) {
		fp_allowlist_free(notes->proofs);
		free(notes->stack_lessons);
	}
	free(notes);
}

static void close_target_file(int fd, void *io)
{
	target_io_close(io, fd);
}

static const char *describe_address(uint64_t address, void *programs)
{
	return programs_describe_address(programs, address);
}

static int make_parts(struct resolver *resolver, const struct resolver_parts *parts, struct problem *problem)
{
	const struct plan *plan = parts->plan;
	const struct options *options = resolver->options;
	struct processes_hooks hooks = { process_maps_gone_by, forget_process, resolver };
	size_t mapping_bytes =
		options->max_memory_bytes ? options->max_memory_bytes / MAPPINGS_SHARE : MAX_MAPPING_BYTES;

	switch_outs_init(&resolver->switch_outs);
	int err = options_record_waits(options) ? lock_names_new(&resolver->namers, &resolver->lock_names) : 0;
	if (err)
		return problem_set(problem, err, "cannot get random bytes: %s; allow getrandom", strerror(-err));
	if (target_io_new(parts->turn, &resolver->io) || processes_new(mapping_bytes, &hooks, &resolver->processes) ||
	    kallsyms_new("/proc", describe_address, resolver->programs, &resolver->namers.kallsyms))
		return problem_set(problem, -ENOMEM, "out of memory or threads");
	if (options->name_kernel)
		kallsyms_ignore_hiding(resolver->namers.kallsyms);

	struct objects_options objects = {
		.keeper = parts->keeper,
		.turn = parts->turn,
		.lines = options->lines,
		.max_parsers = plan->max_parsers,
		.parser_bytes = plan->max_parser_bytes,
		.dwarf_bytes = plan->max_dwarf_bytes,
		.rule_bytes = plan->max_rule_bytes,
		.close_fd = close_target_file,
		.context = resolver->io,
	};
	err = objects_new(&objects, problem, &resolver->objects);
	if (err)
		return err;
	if (modules_new(resolver->objects, resolver->io, options->debug_directories.items,
			options->debug_directories.count, &resolver->namers.modules) ||
	    resolver_add_runtimes(resolver, plan->max_runtime_bytes))
		return problem_set(problem, -ENOMEM, "out of memory");
	return 0;
}

int resolver_new(const struct resolver_parts *parts, struct resolver **ret, struct problem *problem)
{
	struct resolver *resolver = malloc(sizeof(*resolver));
	if (!resolver)
		return problem_set(problem, -ENOMEM, "out of memory");

	*resolver = (struct resolver){
		.options = parts->options,
		.settings = &parts->plan->programs.settings,
		.programs = parts->programs,
		.sideband = parts->sideband,
		.defer_mapping = parts->defer_mapping,
		.context = parts->context,
		.max_repeat_bytes = MIN(parts->plan->max_window_bytes / REPEATS_SHARE, MAX_REPEAT_BYTES),
	};
	int err = make_parts(resolver, parts, problem);
	if (err) {
		resolver_free(resolver);
		return err;
	}
	*ret = resolver;
	return 0;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	processes_free(resolver->processes);
	runtimes_free(resolver->runtimes);
	notes_release(&resolver->runtime_notes);
	modules_free(resolver->namers.modules);
	objects_free(resolver->objects);
	kallsyms_free(resolver->namers.kallsyms);
	target_io_free(resolver->io);
	lock_names_free(resolver->lock_names);
	switch_outs_release(&resolver->switch_outs);
	ARRAY_FOREACH(scratch, resolver->spare_scratch)
		free(*scratch);
	free(resolver->spare_scratch.items);
	free(resolver);
}

void resolver_end_window(struct resolver *resolver, uint64_t end_ns)
{
	switch_outs_prune(&resolver->switch_outs, end_ns);
	if (resolver->lock_names)
		lock_names_clear(resolver->lock_names);
}

void resolver_shed(struct resolver *resolver)
{
	objects_shed(resolver->objects);
	runtimes_shed(resolver->runtimes);
}

/* Finds the task's process, and reads from /proc what its history lacks. */
static struct process *see_task(struct resolver *resolver, const struct sampled_task *task)
{
	struct maps_reader reader = { resolver->io, resolver->processes, catch_up, resolver };
	struct process *process = processes_see(resolver->processes, task);
	if (!process)
		return NULL;

	struct maps_news news = process_maps_read(&reader, process, task->time_ns);
	struct process_notes *notes = process->notes;
	if (notes && news.has_lost_code)
		fp_allowlist_withdraw(notes->proofs, resolver->programs);
	if (notes && news.has_read && counts_unproven(resolver))
		open_all_files(resolver, process);
	if (notes && news.has_read)
		runtimes_see_process(resolver->runtimes, process);
	if (process->is_over_share)
		notes_add(&resolver->runtime_notes,
			  "process %" PRIu32 ": it has more executable mappings than its share of memory holds, so its "
			  "stacks may be truncated; raise --max-memory",
			  process->pid);
	return process;
}

void resolver_preload(struct resolver *resolver, uint32_t pid, uint32_t tid, bool opens_files)
{
	struct sampled_task task = { .pid = pid, .tid = tid, .time_ns = clock_monotonic_ns() };
	struct process *process = resolver->settings->user_stacks ? see_task(resolver, &task) : NULL;

	if (process && opens_files)
		open_all_files(resolver, process);
	if (process)
		runtimes_see_process(resolver->runtimes, process);
}

/* The program itself is the file most likely to be deleted as soon as it ends. */
static void prepare_new_process(struct resolver *resolver, struct process *process)
{
	struct mapping *program = process_program(process);

	process->notes = calloc(1, sizeof(struct process_notes));
	process->has_counts |= counts_unproven(resolver);
	if (counts_unproven(resolver))
		open_all_files(resolver, process);
	else if (program)
		modules_open(resolver->namers.modules, process, program);
	runtimes_see_process(resolver->runtimes, process);
}

struct process *resolver_process(struct resolver *resolver, const struct stack_record *record)
{
	const struct origin *origin = &record->origin;
	struct sampled_task task = {
		origin->pid,        origin->tid,
		record->time_ns,    origin->process_start_ns,
		origin->exec_count, (uint64_t)record->code_pages * resolver->settings->page_bytes
	};
	struct process *process = origin->has_user_stack ? see_task(resolver, &task) : NULL;

	if (process && !process->notes)
		prepare_new_process(resolver, process);
	return process;
}
