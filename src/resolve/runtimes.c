/* The resolver's dealings with interpreters and JIT compilers. */
#include "resolve/resolver.h"

static struct object *open_object(struct process *process, struct mapping *mapping, void *context)
{
	const struct resolver *resolver = context;
	const struct module *module = modules_open(resolver->namers.modules, process, mapping);

	return module ? module->object : NULL;
}

static void load_walker(struct resolver *resolver, enum runtime_id id)
{
	struct problem problem;

	if (programs_load_walker(resolver->programs, id, &problem))
		notes_add(&resolver->runtime_notes, "%s", problem.text);
}

static void publish(uint32_t pid, const struct process_config *config, void *context)
{
	load_walker(context, config->runtime);
	programs_set_process_config(((struct resolver *)context)->programs, pid, config);
}

static void keep_note(const char *text, void *context)
{
	notes_add(&((struct resolver *)context)->runtime_notes, "%s", text);
}

static bool name_jit_at_last(uint32_t pid, uint64_t address, uint64_t time_ns, struct runtime_stack *ret, void *context)
{
	const struct resolver *resolver = context;
	struct process *process = processes_find(resolver->processes, pid, time_ns);

	return process && !runtimes_name_late(resolver->runtimes, process, address, time_ns, ret);
}

int resolver_add_runtimes(struct resolver *resolver, size_t max_bytes)
{
	const struct settings *settings = resolver->settings;
	struct runtimes_options options = {
		.lines = resolver->options->lines,
		.may_ask = resolver->options->jvm_maps,
		/* Only a run that ends with its targets would otherwise miss all of such a wait. */
		.snapshots = (settings->copy_slots & 1 << SCRATCH_WAIT) && options_record_waits(resolver->options) &&
			     settings->selection != SELECT_ALL && settings->selection != SELECT_CGROUPS,
		.max_bytes = max_bytes,
		.polls = resolver->options->polls,
		.io = resolver->io,
		.open = open_object,
		.publish = publish,
		.note = keep_note,
		.context = resolver,
	};

	resolver->namers.name_jit = name_jit_at_last;
	resolver->namers.context = resolver;
	int err = runtimes_new(&options, &resolver->runtimes);

	/* A script may be over in the time that its walker takes to load. */
	for (char *const *word = resolver->options->command; !err && word && *word; word++)
		load_walker(resolver, runtimes_guess(resolver->runtimes, *word));
	return err;
}
