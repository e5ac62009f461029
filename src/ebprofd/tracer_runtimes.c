/* The tracer's dealings with interpreters and JIT compilers. */
#include "ebprofd/tracer.h"

static struct object *open_object(struct process *process, struct mapping *mapping, void *context)
{
	const struct tracer *tracer = context;
	const struct module *module = modules_open(tracer->namers.modules, process, mapping);

	return module ? module->object : NULL;
}

static void publish(uint32_t pid, const struct python_process *python, void *context)
{
	probes_set_python(((struct tracer *)context)->probes, pid, python);
}

static void keep_note(const char *text, void *context)
{
	intern_string(&((struct tracer *)context)->runtime_notes, text);
}

struct frame tracer_runtime_frame(const struct tracer *tracer, const struct runtime_name *name)
{
	struct frame frame = { .name = name->function, .type = FRAME_JIT };

	if (tracer->options->lines) {
		frame.file = name->file;
		frame.line = name->line;
	}
	return frame;
}

static bool name_jit_at_last(uint32_t pid, uint64_t address, uint64_t time_ns, struct frame *ret, void *context)
{
	const struct tracer *tracer = context;
	struct process *process = processes_find(tracer->processes, pid, time_ns);
	const struct runtime_name *name =
		process ? runtimes_name_jit(tracer->runtimes, process, address, time_ns, true) : NULL;

	if (name)
		*ret = tracer_runtime_frame(tracer, name);
	return name;
}

int tracer_add_runtimes(struct tracer *tracer)
{
	const struct settings *settings = tracer->settings;
	struct runtimes_options options = {
		.lines = tracer->options->lines,
		.jvm_maps = tracer->options->jvm_maps,
		/* Only a run that ends with its targets would otherwise miss all of such a wait. */
		.snapshots = (settings->copy_slots & 1 << SCRATCH_WAIT) && options_record_waits(tracer->options) &&
			     settings->selection != SELECT_ALL && settings->selection != SELECT_CGROUPS,
		.access = tracer->access,
		.open = open_object,
		.publish = publish,
		.note = keep_note,
		.context = tracer,
	};

	tracer->namers.name_jit = name_jit_at_last;
	tracer->namers.context = tracer;
	return runtimes_new(&options, &tracer->runtimes);
}
