#include "kernel/cpu_count.h"

#include "base/clock.h"
#include "kernel/internal.h"

struct cpu_reading cpu_count_read(struct programs *programs)
{
	struct ebprofd_bpf *skeleton = programs->skeleton;
	uint64_t start_ns = clock_monotonic_ns();
	byte_buffer nothing = { 0 };

	if (!bpf_program__autoload(skeleton->progs.count_cpu_time))
		return (struct cpu_reading){ 0 };

	struct bpf_link *link = bpf_program__attach(skeleton->progs.count_cpu_time);
	int err = link ? programs_iterate(link, &nothing) : -errno;
	struct cpu_reading reading = { skeleton->bss->cpu_count, TAKE_OR(skeleton->bss->cpu_moving_threads, 0),
				       err ? 0 : clock_monotonic_ns() };

	skeleton->bss->cpu_counted_ns = start_ns;
	bpf_link__destroy(link);
	free(nothing.items);
	return reading;
}
