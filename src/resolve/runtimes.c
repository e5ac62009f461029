/* The resolver's dealings with interpreters and JIT compilers. */
#include "resolve/resolver.h"

static struct object *open_object(struct process *process, struct mapping *mapping, void *context)
{
	const struct resolver *resolver = context;
	const struct module *module = modules_open(resolver->namers.modules, process, mapping);

	return module ? module->object : NULL;
}

static void publish(uint32_t pid, const struct python_process *python, void *context)
{
	programs_set_python(((struct resolver *)context)->programs, pid, python);
}

static void keep_note(const char *text, void *context)
{
	notes_add(&((struct resolver *)context)->runtime_notes, "%s", text);
}

struct frame resolver_runtime_frame(const struct resolver *resolver, const struct runtime_name *name)
{
	struct frame frame = { .name = name->function, .type = FRAME_JIT };

	if (resolver->options->lines) {
		frame.file = name->file;
		frame.line = name->line;
	}
	return frame;
}

static bool name_jit_at_last(uint32_t pid, uint64_t address, uint64_t time_ns, struct frame *ret, void *context)
{
	const struct resolver *resolver = context;
	struct process *process = processes_find(resolver->processes, pid, time_ns);
	const struct runtime_name *name =
		process ? runtimes_name_jit(resolver->runtimes, process, address, time_ns, true) : NULL;

	if (name)
		*ret = resolver_runtime_frame(resolver, name);
	return name;
}

int resolver_add_runtimes(struct resolver *resolver)
{
	const struct settings *settings = resolver->settings;
	struct runtimes_options options = {
		.lines = resolver->options->lines,
		.jvm_maps = resolver->options->jvm_maps,
		/* Only a run that ends with its targets would otherwise miss all of such a wait. */
		.snapshots = (settings->copy_slots & 1 << SCRATCH_WAIT) && options_record_waits(resolver->options) &&
			     settings->selection != SELECT_ALL && settings->selection != SELECT_CGROUPS,
		.io = resolver->io,
		.open = open_object,
		.publish = publish,
		.note = keep_note,
		.context = resolver,
	};

	resolver->namers.name_jit = name_jit_at_last;
	resolver->namers.context = resolver;
	return runtimes_new(&options, &resolver->runtimes);
}
