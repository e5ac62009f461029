#include "pipeline/window_export.h"

#include "base/clock.h"
#include "base/proc.h"
#include "base/reserve.h"
#include "export/export.h"

/* Measured once on x86-64: a BPF program cannot time the breakpoint trap that started it. */
#define UPROBE_COST_NS 1200

static void add_notes(struct window_exporter *exporter, const struct map_dump *dump, struct notes *into)
{
	struct resolver *resolver = exporter->resolver;
	uint64_t gaps = processes_gaps(resolver->processes), timeouts = target_io_timeouts(resolver->io);
	const struct {
		bool applies;
		const char *text;
	} notes[] = {
		{ kallsyms_were_missed(resolver->namers.kallsyms),
		  "kernel frames have no names, since /proc/kallsyms hides its addresses; grant CAP_SYSLOG and set kernel.kptr_restrict to 1 or 0, or add --name-kernel" },
		{ exporter->gaps != gaps,
		  "some records of new processes and mappings were lost, so mappings were read again; stacks from that moment may be truncated" },
		{ exporter->timeouts != timeouts,
		  "reading a process or its files did not finish in time; its stacks may be truncated" },
		{ exporter->given_up != exporter->queue->given_up,
		  "some processes took too long to read, so their stacks are marked as truncated, to keep the window on time" },
		{ programs_controls(resolver->programs)->has_children_left_out,
		  "the target has child processes, which are not in the profile; add --children to follow them" },
		{ dump->is_listing_partial,
		  "the threads could not all be listed; waits still in progress may be missing" },
		{ dump->tally.untracked_threads,
		  "the kernel had no memory to follow some new threads; they are missing until a later window" },
		{ dump->tally.unreported_frees,
		  "the ring was full when some blocks were freed, so they show as live; raise --ring-size" },
		{ dump->tally.unseen_returns,
		  "some calls of the allocator were not seen to return, as after an exception or a jump into another file; any blocks that they made are missing" },
	};

	exporter->given_up = exporter->queue->given_up;
	exporter->gaps = gaps;
	exporter->timeouts = timeouts;
	for (size_t i = 0; i < LENGTH(notes); i++)
		if (notes[i].applies)
			notes_add(into, "%s", notes[i].text);
	notes_move(into, &resolver->runtime_notes);
}

static void add_own_cost(struct window_exporter *exporter, struct metadata *metadata)
{
	struct resolver *resolver = exporter->resolver;
	struct objects_usage helper = objects_usage(resolver->objects);
	uint64_t cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) + helper.helper_cpu_ns;

	metadata->has_daemon = true;
	metadata->daemon.cpu_ns = cpu_ns - MIN(exporter->cpu_ns, cpu_ns);
	metadata->daemon.rss_bytes = proc_resident_bytes(getpid()) + helper.helper_rss_bytes;
	metadata->daemon.map_bytes = programs_map_bytes(resolver->programs);
	exporter->cpu_ns = cpu_ns;
}

static void add_probe_cost(struct window_exporter *exporter, struct metadata *metadata)
{
	struct tally tally = { .allocator_probes = exporter->allocator_probes };
	struct kind_metadata *own = &metadata->kinds[KIND_ALLOC];

	programs_read_tally(exporter->resolver->programs, &tally);
	own->probe_hits = tally.allocator_probes - exporter->allocator_probes;
	own->estimated_cost_ns = own->probe_hits * UPROBE_COST_NS;
	exporter->allocator_probes = tally.allocator_probes;
	allocators_take_notes(exporter->allocators, &metadata->notes);
}

static struct runtime_advice advise_jit(uint32_t pid, uint64_t time_ns, void *context)
{
	const struct window_exporter *exporter = context;
	struct resolver *resolver = exporter->resolver;

	turn_take(exporter->turn);
	struct runtime_advice advice =
		runtimes_advise(resolver->runtimes, processes_find(resolver->processes, pid, time_ns));
	turn_give_up(exporter->turn);
	return advice;
}

static void copy_cgroups(const struct window_exporter *exporter, struct cgroup_snapshot *snapshot)
{
	const struct intern *owners = &exporter->weights->owners;

	for (uint32_t id = 0; id < intern_count(owners); id++)
		cgroup_snapshot_add(snapshot, exporter->cgroups,
				    ((const struct owner *)intern_get(owners, id))->cgroup_id);
}

static void export(struct job *job)
{
	struct window_exporter *exporter = (struct window_exporter *)job;
	struct window_weights *weights = exporter->weights;
	struct metadata *metadata = exporter->window.metadata;
	struct cgroup_snapshot cgroups = CGROUP_SNAPSHOT_EMPTY;
	const struct export_input input = {
		.weights = weights,
		.dump = exporter->dump,
		.cgroups = &cgroups,
		.jit_adviser = { advise_jit, exporter },
		.is_delimited = exporter->resolver->options->delimited,
		.is_kernel_only = !exporter->resolver->settings->user_stacks,
		.settings = exporter->resolver->settings,
		.recording_start_ns = programs_controls(exporter->resolver->programs)->start_ns,
	};

	/* A place that is left without a name costs the stacks through it, as [lost]. */
	stack_table_name_rest(weights->stacks);
	WITH_RESERVE(stack_table_close(&weights->stacks));
	copy_cgroups(exporter, &cgroups);
	add_notes(exporter, exporter->dump, &metadata->notes);
	add_own_cost(exporter, metadata);
	if (exporter->allocators)
		add_probe_cost(exporter, metadata);

	turn_give_up(exporter->turn);
	export_window(&input, &exporter->window);
	cgroup_snapshot_release(&cgroups);
	window_weights_free(TAKE(exporter->weights));
	exporter->deliver(&exporter->window, exporter->context);
	window_release(&exporter->window);
	turn_take(exporter->turn);
}

static void finish(struct job *job)
{
	struct window_exporter *exporter = (struct window_exporter *)job;

	window_weights_free(TAKE(exporter->weights));
	window_release(&exporter->window);
	--*exporter->open_jobs;
}

void window_exporter_start(struct window_exporter *exporter, struct window_weights *weights,
			   const struct map_dump *dump, struct metadata *metadata, size_t *open_jobs)
{
	static const struct job_type type = { .run = export, .finish = finish };

	exporter->job = (struct job){ .type = &type };
	exporter->weights = weights;
	exporter->dump = dump;
	exporter->window = (struct window){ .metadata = metadata };
	exporter->open_jobs = open_jobs;
	++*open_jobs;
	if (metadata)
		lanes_add(exporter->queue->lanes, (struct lane_key){ LANE_EXPORT, 0 }, &exporter->job);
	else
		finish(&exporter->job);
}
