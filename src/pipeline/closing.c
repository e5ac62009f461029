#include "pipeline/closing.h"

#include <inttypes.h>

#include "base/clock.h"
#include "pipeline/usage.h"

/* Measured once on x86-64: a BPF program cannot time the breakpoint trap that started it. */
#define UPROBE_COST_NS 1200

/* A stack read from outside is right only if its thread has not run since the listing. One that has run has sent its
 * own, so it is enough to have seen every such record up to now. Failing that, the kernel is asked again. */
static void confirm_sleepers(struct closer *closer)
{
	struct programs *programs = closer->resolver->programs;
	struct tally tally = { .unreported_resumes = UINT64_MAX };
	struct unmoved_thread *unmoved = NULL;
	size_t count = 0;

	bool is_up_to_date = closer->read_ahead(closer->context) && !programs_read_tally(programs, &tally);
	bool were_all_reported = tally.unreported_resumes == closer->unreported_resumes;
	closer->unreported_resumes = tally.unreported_resumes;
	if (is_up_to_date && were_all_reported)
		return;

	programs_list_unmoved(programs, &unmoved, &count);
	sleepers_keep_only(closer->accounts, unmoved, count);
	free(unmoved);
}

static void add_notes(struct closer *closer, const struct map_dump *dump, struct notes *into)
{
	struct resolver *resolver = closer->resolver;
	uint64_t gaps = processes_gaps(resolver->processes), timeouts = target_io_timeouts(resolver->io);
	const struct {
		bool applies;
		const char *text;
	} notes[] = {
		{ kallsyms_were_missed(resolver->namers.kallsyms),
		  "kernel frames have no names, since /proc/kallsyms hides its addresses; grant CAP_SYSLOG, and set kernel.kptr_restrict to 1 or 0" },
		{ closer->gaps != gaps,
		  "some records of new processes and mappings were lost, so mappings were read again; stacks from that moment may be truncated" },
		{ closer->timeouts != timeouts,
		  "reading a process or its files did not finish in time; its stacks may be truncated" },
		{ dump->is_listing_partial,
		  "the threads could not all be listed; waits still in progress may be missing" },
		{ dump->tally.untracked_threads,
		  "the kernel had no memory to follow some new threads; they are missing until a later window" },
		{ dump->tally.unreported_frees,
		  "the ring was full when some blocks were freed, so they show as live; raise --ring-size" },
	};

	closer->gaps = gaps;
	closer->timeouts = timeouts;
	for (size_t i = 0; i < LENGTH(notes); i++)
		if (notes[i].applies)
			notes_add(into, "%s", notes[i].text);
	notes_move(into, &resolver->runtime_notes);
}

static void add_own_cost(struct closer *closer, struct metadata *metadata)
{
	struct resolver *resolver = closer->resolver;
	struct objects_usage helper = objects_usage(resolver->objects);
	uint64_t cpu_ns = usage_cpu_ns() + helper.helper_cpu_ns;

	metadata->has_daemon = true;
	metadata->daemon.cpu_ns = cpu_ns - MIN(closer->cpu_ns, cpu_ns);
	metadata->daemon.rss_bytes = usage_rss_bytes() + helper.helper_rss_bytes;
	metadata->daemon.map_bytes = programs_map_bytes(resolver->programs);
	closer->cpu_ns = cpu_ns;
}

static void add_probe_cost(struct closer *closer, struct metadata *metadata)
{
	struct tally tally = { .allocator_probes = closer->allocator_probes };
	struct kind_metadata *own = &metadata->kinds[KIND_ALLOC];

	programs_read_tally(closer->resolver->programs, &tally);
	own->probe_hits = tally.allocator_probes - closer->allocator_probes;
	own->estimated_cost_ns = own->probe_hits * UPROBE_COST_NS;
	closer->allocator_probes = tally.allocator_probes;
	allocators_take_notes(closer->allocators, &metadata->notes);
}

static struct runtime_advice advise_jit(uint32_t pid, uint64_t time_ns, void *context)
{
	struct resolver *resolver = context;

	return runtimes_advise(resolver->runtimes, processes_find(resolver->processes, pid, time_ns));
}

static void export(struct closer *closer, struct window_weights *weights, const struct map_dump *dump,
		   struct window *window)
{
	struct resolver *resolver = closer->resolver;
	const struct export_input input = {
		.weights = weights,
		.dump = dump,
		.cgroups = closer->cgroups,
		.jit_adviser = { advise_jit, resolver },
		.is_delimited = resolver->options->delimited,
		.is_kernel_only = !resolver->settings->user_stacks,
	};

	export_window(&input, window);
	add_notes(closer, dump, &window->metadata->notes);
	add_own_cost(closer, window->metadata);
	if (closer->allocators)
		add_probe_cost(closer, window->metadata);
}

static bool hold_sleeper(const struct stack_record *record, const struct trace *trace, void *accounts)
{
	sleepers_hold(accounts, record, *trace);
	return true;
}

static void read_sleepers(struct closer *closer, const struct map_dump *dump)
{
	struct stack_table *stacks = closer->accounts->windows[0]->stacks;
	ARRAY(const struct stack_record *) wanted = { 0 };

	MAP_DUMP_FOREACH(record, dump)
	{
		switch_outs_renew(&closer->resolver->switch_outs, record->origin.tid, record->time_ns);
		if (sleepers_needs_trace(closer->accounts, record, dump->end_ns) && ARRAY_PUSH(wanted, record))
			break;
	}
	for (size_t first = 0, next = 0; first < wanted.count; first = next) {
		while (next < wanted.count && wanted.items[next]->origin.pid == wanted.items[first]->origin.pid)
			next++;
		resolver_trace_sleepers(closer->resolver, stacks, wanted.items + first, next - first, hold_sleeper,
					closer->accounts);
	}
	free(wanted.items);
}

void closing_run(struct closer *closer, const struct map_dump *dump, struct window *window)
{
	struct accounts *accounts = closer->accounts;

	accounts_window(accounts, dump->end_ns, !dump->slot);
	struct window_weights *weights = accounts->windows[0], *next = accounts->windows[1];
	weights->end_ns = next->start_ns = dump->end_ns;

	MAP_DUMP_FOREACH(record, dump)
	{
		if (!(record->flags & STACK_COUNTED))
			continue;
		struct stack_view view = stack_view_of(record);
		struct trace trace = resolver_trace(closer->resolver, weights->stacks, &view, NULL);
		accounts_charge(accounts, weights, record, &trace);
	}
	read_sleepers(closer, dump);
	confirm_sleepers(closer);
	sleepers_charge(accounts, dump);
	live_blocks_charge(&accounts->live_blocks, weights);
	if (window->metadata)
		export(closer, weights, dump, window);
	live_blocks_carry_over(&accounts->live_blocks, closer->resolver->processes, closer->resolver->programs, weights,
			       next);
	resolver_end_window(closer->resolver, dump->end_ns);
	window_weights_free(accounts_take_oldest(accounts));
}
