#include "ebprofd/tracer.h"

#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/units.h"
#include "ebprofd/proofs.h"

/* Room for interpreter frames between the native ones, and for a mark. */
#define MAX_PLACES (2 * UNWIND_MAX_FRAMES + 1)

static void open_mapping(struct mapping *mapping, void *context)
{
	const struct tracer *tracer = ((void **)context)[0];
	modules_open(tracer->namers.modules, ((void **)context)[1], mapping);
}

static void open_all_files(struct tracer *tracer, struct process *process)
{
	process_visit_mappings(process, open_mapping, (void *[]){ tracer, process });
}

/* Stacks that are counted in the kernel are read only when the window ends, perhaps after the files have gone. */
static bool counts_unproven(const struct tracer *tracer)
{
	return !(tracer->settings->copy_slots & (1 << SCRATCH_CPU));
}

static void apply_change(const struct change *change, void *context)
{
	struct tracer *tracer = context;

	if (change->type == CHANGE_KERNEL_SYMBOL) {
		kallsyms_add(tracer->namers.kallsyms, change->address, change->size, change->name);
		return;
	}

	struct process *process = processes_apply(tracer->processes, change);
	struct process_notes *notes = process ? process->notes : NULL;
	if (change->type != CHANGE_MAP || !notes)
		return;

	if (process->history.changed_ns == change->time_ns)
		proofs_withdraw(notes->proofs, tracer->probes);
	struct mapping *mapping = process_find_mapping(process, change->address, change->time_ns);
	if (mapping && counts_unproven(tracer))
		modules_open(tracer->namers.modules, process, mapping);
	if (mapping)
		runtimes_see_mapping(tracer->runtimes, process, mapping);
}

void tracer_catch_up(struct tracer *tracer)
{
	sideband_deliver(tracer->sideband, apply_change, tracer);
}

static void catch_up(void *context)
{
	tracer_catch_up(context);
}

static void forget_process(struct process *process, void *context)
{
	const struct tracer *tracer = context;
	struct process_notes *notes = process->notes;

	runtimes_forget(tracer->runtimes, process);

	if (notes)
		proofs_free(notes->proofs);
	free(notes);
}

static void close_target_file(int fd, void *access)
{
	access_close(access, fd);
}

static const char *describe_address(uint64_t address, void *probes)
{
	return probes_describe_address(probes, address);
}

static int make_parts(struct tracer *tracer, const struct plan *plan, struct problem *problem)
{
	const struct options *options = tracer->options;
	struct processes_hooks hooks = { catch_up, forget_process, tracer };

	if (options->kinds[KIND_LOCKS] && getrandom(&tracer->secret, sizeof(tracer->secret), 0) < 0)
		return problem_set(problem, -errno, "cannot get random bytes: %m; allow getrandom");
	tracer->unwound = malloc(sizeof(*tracer->unwound));
	tracer->places = malloc(MAX_PLACES * sizeof(*tracer->places));
	if (!tracer->unwound || !tracer->places || access_new(&tracer->access) ||
	    processes_new(tracer->access, &hooks, &tracer->processes) ||
	    kallsyms_new("/proc", describe_address, tracer->probes, &tracer->namers.kallsyms))
		return problem_set(problem, -ENOMEM, "out of memory or threads");

	struct objects_options objects = {
		.lines = options->lines,
		.dwarf_bytes = plan->max_dwarf_bytes,
		.rule_bytes = plan->max_rule_bytes,
		.close_fd = close_target_file,
		.context = tracer->access,
	};
	int err = objects_new(&objects, problem, &tracer->objects);
	if (err)
		return err;
	if (modules_new(tracer->objects, tracer->access, options->debug_directories.items,
			options->debug_directories.count, &tracer->namers.modules) ||
	    tracer_add_runtimes(tracer))
		return problem_set(problem, -ENOMEM, "out of memory");
	return 0;
}

int tracer_new(const struct options *options, const struct plan *plan, struct probes *probes, struct sideband *sideband,
	       struct tracer **ret, struct problem *problem)
{
	struct tracer *tracer = malloc(sizeof(*tracer));
	if (!tracer)
		return problem_set(problem, -ENOMEM, "out of memory");

	*tracer = (struct tracer){
		.options = options, .settings = &plan->probes.settings, .probes = probes, .sideband = sideband
	};
	int err = make_parts(tracer, plan, problem);
	if (err) {
		tracer_free(tracer);
		return err;
	}
	*ret = tracer;
	return 0;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	processes_free(tracer->processes);
	runtimes_free(tracer->runtimes);
	intern_release(&tracer->runtime_notes);
	modules_free(tracer->namers.modules);
	objects_free(tracer->objects);
	kallsyms_free(tracer->namers.kallsyms);
	access_free(tracer->access);
	free(tracer->unwound);
	free(tracer->places);
	free(tracer);
}

void tracer_shed(struct tracer *tracer)
{
	objects_shed(tracer->objects);
	runtimes_shed(tracer->runtimes);
}

void tracer_meet(struct tracer *tracer, uint32_t pid, uint32_t tid, bool opens_files)
{
	struct sighting sighting = { .pid = pid, .tid = tid, .time_ns = clock_monotonic_ns() };
	struct process *process = tracer->settings->user_stacks ? processes_see(tracer->processes, &sighting) : NULL;

	if (process && opens_files)
		open_all_files(tracer, process);
	if (process)
		runtimes_see_process(tracer->runtimes, process);
}

/* The program itself is the file most likely to be deleted as soon as it ends, and is mapped lowest. */
static void greet(struct tracer *tracer, struct process *process)
{
	process->notes = calloc(1, sizeof(struct process_notes));
	process->has_counts |= counts_unproven(tracer);
	if (counts_unproven(tracer))
		open_all_files(tracer, process);
	else if (process->history.current.count)
		modules_open(tracer->namers.modules, process, &process->history.current.items[0]);
	runtimes_see_process(tracer->runtimes, process);
}

struct process *tracer_process(struct tracer *tracer, const struct stack_record *record)
{
	const struct origin *origin = &record->origin;
	struct sighting sighting = { origin->pid, origin->tid, record->time_ns, origin->process_start_ns,
				     origin->exec_count };
	struct process *process = origin->has_user_stack ? processes_see(tracer->processes, &sighting) : NULL;

	if (process && !process->notes)
		greet(tracer, process);
	return process;
}
