#include "pipeline/closing.h"

#include <inttypes.h>

#include "base/clock.h"
#include "pipeline/usage.h"
#include "store/metadata.h"

/* The trap cannot be timed from inside it. */
#define UPROBE_COST_NS 1200

void closing_init(struct closer *closer, struct accounts *accounts, struct cgroups *cgroups,
		  bool (*read_ahead)(void *context), void *context)
{
	*closer = (struct closer){
		.accounts = accounts, .cgroups = cgroups, .read_ahead = read_ahead, .context = context
	};
}

/* A stack read from outside is right only if its thread has not run since the listing. One that has run has sent its
 * own, so it is enough to have seen every such record up to now. Failing that, the kernel is asked again. */
static void confirm_sleepers(struct closer *closer)
{
	struct programs *programs = closer->accounts->resolver->programs;
	struct tally tally = { .unreported_resumes = UINT64_MAX };
	struct unmoved_thread *unmoved = NULL;
	size_t count = 0;

	bool is_up_to_date = closer->read_ahead(closer->context) && !programs_read_tally(programs, &tally);
	if (TAKE_OR(closer->unreported_resumes, tally.unreported_resumes) == tally.unreported_resumes && is_up_to_date)
		return;

	programs_list_unmoved(programs, &unmoved, &count);
	sleepers_keep_only(closer->accounts, unmoved, count);
	free(unmoved);
}

static void add_notes(struct closer *closer, const struct map_dump *dump, json_t *metadata)
{
	struct resolver *resolver = closer->accounts->resolver;
	uint64_t gaps = processes_gaps(resolver->processes), timeouts = target_io_timeouts(resolver->io);
	const struct {
		bool applies;
		const char *text;
	} notes[] = {
		{ kallsyms_were_missed(resolver->namers.kallsyms),
		  "kernel frames have no names, since /proc/kallsyms hides its addresses; grant CAP_SYSLOG, and set kernel.kptr_restrict to 1 or 0" },
		{ TAKE_OR(closer->gaps, gaps) != gaps,
		  "some records of new processes and mappings were lost, so mappings were read again; stacks from that moment may be truncated" },
		{ TAKE_OR(closer->timeouts, timeouts) != timeouts,
		  "reading a process or its files did not finish in time; its stacks may be truncated" },
		{ dump->is_listing_partial,
		  "the threads could not all be listed; waits still in progress may be missing" },
		{ dump->tally.untracked_threads,
		  "the kernel had no memory to follow some new threads; they are missing until a later window" },
		{ dump->tally.unreported_frees,
		  "the ring was full when some blocks were freed, so they show as live; raise --ring-size" },
	};

	for (size_t i = 0; i < LENGTH(notes); i++)
		if (notes[i].applies)
			metadata_add_note(metadata, notes[i].text);
	for (uint32_t id = 0; id < intern_count(&resolver->runtime_notes); id++)
		metadata_add_note(metadata, intern_get(&resolver->runtime_notes, id));
	intern_release(&resolver->runtime_notes);
}

static void add_own_cost(struct closer *closer, json_t *metadata)
{
	struct resolver *resolver = closer->accounts->resolver;
	struct objects_usage helper = objects_usage(resolver->objects);
	uint64_t cpu_ns = usage_cpu_ns() + helper.helper_cpu_ns;

	json_object_set_new(metadata, "daemon",
			    json_pack("{sI sI sI}", "cpu_ns", (json_int_t)(cpu_ns - MIN(closer->cpu_ns, cpu_ns)),
				      "rss_bytes", (json_int_t)(usage_rss_bytes() + helper.helper_rss_bytes),
				      "map_bytes", (json_int_t)programs_map_bytes(resolver->programs)));
	closer->cpu_ns = cpu_ns;
}

static void add_probe_cost(struct closer *closer, json_t *metadata)
{
	struct tally tally = { .allocator_probes = closer->allocator_probes };
	json_t *figures = metadata_kind(metadata, KIND_ALLOC);

	programs_read_tally(closer->accounts->resolver->programs, &tally);
	uint64_t hits = tally.allocator_probes - TAKE_OR(closer->allocator_probes, tally.allocator_probes);
	json_object_set_new(figures, "probe_hits", json_integer((json_int_t)hits));
	json_object_set_new(figures, "estimated_cost_ns", json_integer((json_int_t)hits * UPROBE_COST_NS));
	allocators_take_notes(closer->accounts->allocators, metadata);
}

static void export(struct closer *closer, const struct map_dump *dump, struct window *window)
{
	struct description descriptions[KIND_COUNT] = { 0 };

	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (closer->accounts->kinds[kind])
			descriptions[kind] = metadata_describe(window->metadata, kind);
	export_window(&(struct export){ closer->accounts, closer->cgroups, dump, descriptions }, window);
	add_notes(closer, dump, window->metadata);
	add_own_cost(closer, window->metadata);
	if (closer->accounts->allocators)
		add_probe_cost(closer, window->metadata);
}

void closing_run(struct closer *closer, const struct map_dump *dump, struct window *window)
{
	struct accounts *accounts = closer->accounts;

	accounts_window(accounts, dump->end_ns, !dump->slot);
	accounts->windows[0]->end_ns = accounts->windows[1]->start_ns = dump->end_ns;

	MAP_DUMP_FOREACH(record, dump)
	{
		struct stack_view view = stack_view_of(record);
		if (record->flags & STACK_COUNTED)
			accounts_charge(accounts, &view, NULL);
	}
	sleepers_read(accounts, dump);
	confirm_sleepers(closer);
	sleepers_charge(accounts, dump);
	live_blocks_charge(&accounts->live_blocks, accounts->windows[0]);
	if (window->metadata)
		export(closer, dump, window);
	accounts_drop_oldest(accounts);
}
