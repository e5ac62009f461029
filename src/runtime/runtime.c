#include "runtime/runtime.h"

#include "runtime/jit.h"
#include "runtime/python.h"

struct runtimes {
	struct runtimes_options options;
	struct pythons *pythons;
	struct jits *jits;
	struct runtime_name name;
};

int runtimes_new(const struct runtimes_options *options, struct runtimes **ret)
{
	CLEANUP(runtimes_free) struct runtimes *runtimes = calloc(1, sizeof(*runtimes));
	if (!runtimes)
		return -ENOMEM;

	runtimes->options = *options;
	if (pythons_new(&runtimes->options, &runtimes->pythons) || jits_new(&runtimes->options, &runtimes->jits))
		return -ENOMEM;

	*ret = TAKE(runtimes);
	return 0;
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;

	pythons_free(runtimes->pythons);
	jits_free(runtimes->jits);
	free(runtimes);
}

void runtimes_see_mapping(struct runtimes *runtimes, struct process *process, struct mapping *mapping)
{
	jits_see_mapping(runtimes->jits, process, mapping);
	pythons_see_mapping(runtimes->pythons, process, mapping);
}

struct visit {
	struct runtimes *runtimes;
	struct process *process;
};

static void visit_mapping(struct mapping *mapping, void *context)
{
	const struct visit *visit = context;
	runtimes_see_mapping(visit->runtimes, visit->process, mapping);
}

void runtimes_see_process(struct runtimes *runtimes, struct process *process)
{
	process_visit_mappings(process, visit_mapping, &(struct visit){ runtimes, process });
}

void runtimes_forget(struct runtimes *runtimes, const struct process *process)
{
	pythons_forget(runtimes->pythons, process);
	jits_forget(runtimes->jits, process);
}

int runtimes_see_stack(struct runtimes *runtimes, const struct runtime_sample *sample, struct runtime_stack *ret)
{
	return pythons_see_stack(runtimes->pythons, sample, ret);
}

const struct runtime_name *runtimes_name_python(struct runtimes *runtimes, const struct splice_frame *frame)
{
	pythons_name(runtimes->pythons, frame, &runtimes->name);
	return &runtimes->name;
}

const struct runtime_name *runtimes_name_jit(struct runtimes *runtimes, struct process *process, uint64_t address,
					     uint64_t time_ns, bool is_last)
{
	return jits_name(runtimes->jits, process, address, time_ns, is_last, &runtimes->name) ? &runtimes->name : NULL;
}

struct runtime_advice runtimes_advise(struct runtimes *runtimes, struct process *process)
{
	return jits_advise(runtimes->jits, process);
}

uint64_t runtimes_tick(struct runtimes *runtimes)
{
	return pythons_tick(runtimes->pythons);
}

void runtimes_shed(struct runtimes *runtimes)
{
	pythons_shed(runtimes->pythons);
	jits_shed(runtimes->jits);
}
