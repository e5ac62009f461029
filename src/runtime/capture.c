/* Keeps BPF's settings for each process as they should be. */
#include <string.h>

#include "base/clock.h"
#include "runtime/registry.h"

static void publish(struct runtime_process *owner)
{
	const struct runtimes_options *options = &owner->runtimes->options;

	if (process_is_alive(owner->process))
		options->publish(owner->process->pid, &owner->config, options->context);
	owner->published_ns = clock_monotonic_ns();
}

void runtime_publish(struct runtime_instance *instance, uint64_t base, const void *data, size_t size)
{
	struct process_config *config = &instance->owner->config;

	if (config->runtime && config->runtime < instance->id)
		return;

	*config = (struct process_config){ .base = base,
					   .runtime = instance->id,
					   .needs = config->needs,
					   .extra_stacks = instance_ops(instance)->extra_stacks };
	memcpy(config->data, data, MIN(size, sizeof(config->data)));
	publish(instance->owner);
}

struct reader runtime_record(const struct runtime_instance *instance, const struct runtime_sample *sample)
{
	return reader_of(sample->record, sample->runtime == instance->id ? sample->record_bytes : 0);
}

static unsigned needs_of(const struct unwind_result *native)
{
	if (native->end == UNWIND_END_PAST_COPY)
		return NEEDS_MORE_STACK;
	return native->blame.object && object_facts(native->blame.object)->is_go ? NEEDS_CHAIN : 0;
}

void runtimes_tune_capture(struct runtimes *runtimes, const struct runtime_sample *sample, unsigned needs)
{
	unsigned wanted = needs_of(sample->native) | (sample->native->wanted_address ? NEEDS_OTHER_STACKS : 0);
	struct runtime_process *owner =
		wanted ? registry_add(runtimes, sample->process) : registry_find(runtimes, sample->process);
	if (!owner)
		return;

	struct process_config *config = &owner->config;
	bool is_new = wanted & ~config->needs;
	/* A sleeper's stack is read by the daemon, so its record says nothing about BPF's settings. */
	bool is_lacking = !sample->sleeper_tid &&
			  ((config->needs & ~needs) || (config->runtime && config->runtime != sample->runtime));

	config->needs |= wanted;
	if (is_new || (is_lacking && sample->time_ns > owner->published_ns))
		publish(owner);
}
