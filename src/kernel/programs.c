#include "kernel/programs.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "kernel/load.h"

#define ITERATOR_READ_BYTES (64 * KIB)

static int keep_link(struct programs *programs, const struct bpf_program *program, struct bpf_link *link,
		     struct problem *problem)
{
	int err = link ? ARRAY_PUSH(programs->links, link) : -errno;

	if (!err)
		return 0;
	bpf_link__destroy(link);
	return problem_set(problem, err, "cannot attach to %s: %s; `ebprofd --check` shows what this host lacks",
			   bpf_program__section_name(program), strerror(-err));
}

static int attach_loaded(struct programs *programs, struct bpf_program *const *list, size_t count,
			 struct problem *problem)
{
	for (size_t i = 0; i < count; i++) {
		if (!bpf_program__autoload(list[i]))
			continue;
		int err = keep_link(programs, list[i], bpf_program__attach(list[i]), problem);
		if (err)
			return err;
	}
	return 0;
}

int programs_new(const struct programs_plan *plan, struct features *features, struct programs **ret,
		 struct problem *problem)
{
	CLEANUP(programs_free) struct programs *programs = malloc(sizeof(*programs));
	if (!programs)
		return problem_set(problem, -ENOMEM, "out of memory");

	*programs = (struct programs){
		.plan = *plan, .stack_maps = { -1, -1 }, .count_maps = { -1, -1 }, .excerpt_fd = -1
	};
	programs->cpu_count = libbpf_num_possible_cpus();
	if (programs->cpu_count <= 0)
		return problem_set(problem, -ENOENT, "cannot count the CPUs; mount /sys");

	int err = load_programs(programs, features, problem);
	if (err)
		return err;

	struct ebprofd_bpf *skeleton = programs->skeleton;
	struct bpf_program *lifecycle[] = { skeleton->progs.on_fork, skeleton->progs.on_exec, skeleton->progs.on_cgroup,
					    skeleton->progs.on_join, skeleton->progs.on_hotplug };
	err = attach_loaded(programs, lifecycle, LENGTH(lifecycle), problem);
	if (err)
		return err;

	*ret = TAKE(programs);
	return 0;
}

void programs_stop(struct programs *programs)
{
	while (programs->sampler_count)
		perf_events_free(programs->samplers[--programs->sampler_count]);
	while (programs->links.count)
		bpf_link__destroy(programs->links.items[--programs->links.count]);
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;

	programs_stop(programs);
	free(programs->links.items);
	bpf_link__destroy(programs->listing);
	ebprofd_bpf__destroy(programs->skeleton);
	close_cleanup(&programs->excerpt_fd);
	for (size_t slot = 0; slot < WINDOW_SLOTS; slot++) {
		close_cleanup(&programs->stack_maps[slot]);
		close_cleanup(&programs->count_maps[slot]);
	}
	free(programs);
}

static int attach_events(struct programs *programs, enum stack_source source, struct problem *problem)
{
	const struct source_event *events = source_info(source)->events;

	for (size_t i = 0; i < MAX_SOURCE_EVENTS && events[i].program; i++) {
		struct bpf_program *program =
			bpf_object__find_program_by_name(programs->skeleton->obj, events[i].program);
		int err = perf_events_new(events[i].choice.name ? &events[i].choice : &programs->plan.events[source],
					  bpf_program__fd(program), programs->plan.settings.only_cpu,
					  &programs->samplers[programs->sampler_count], problem);
		if (err)
			return err;
		programs->sampler_count++;
	}
	return 0;
}

static int attach_source(struct programs *programs, enum stack_source source, struct problem *problem)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, programs->skeleton->obj) {
		if (bpf_program__type(program) != BPF_PROG_TYPE_TRACING ||
		    !text_starts_with(bpf_program__name(program), source_info(source)->program_prefix))
			continue;
		int err = attach_loaded(programs, &program, 1, problem);
		if (err)
			return err;
	}
	return attach_events(programs, source, problem);
}

int programs_attach(struct programs *programs, struct problem *problem)
{
	const struct ebprofd_bpf *skeleton = programs->skeleton;
	struct bpf_program *kprobe = skeleton->progs.on_resume_kprobe;
	struct bpf_program *hooks[] = { skeleton->progs.on_resume_tracepoint, skeleton->progs.on_resume_fentry,
					skeleton->progs.on_waking, skeleton->progs.on_thread_exit };

	int err = attach_loaded(programs, hooks, LENGTH(hooks), problem);
	if (!err && bpf_program__autoload(kprobe))
		err = keep_link(programs, kprobe,
				bpf_program__attach_kprobe(kprobe, false, programs->plan.resume_symbol), problem);
	if (!err && bpf_program__autoload(skeleton->progs.list_threads)) {
		err = attach_loaded(programs, &skeleton->progs.list_threads, 1, problem);
		/* The last window is listed after the other links have gone. */
		programs->listing = err ? NULL : programs->links.items[--programs->links.count];
	}
	for (enum stack_source source = 0; !err && source < SOURCE_WEIGHTED; source++)
		if (programs->plan.sources[source])
			err = attach_source(programs, source, problem);
	return err;
}

int programs_iterate(struct bpf_link *link, byte_buffer *output)
{
	CLEANUP(close) int fd = bpf_iter_create(bpf_link__fd(link));
	if (fd < 0)
		return fd;

	for (;;) {
		if (ARRAY_RESERVE(*output, ITERATOR_READ_BYTES))
			return -ENOMEM;
		ssize_t got = read(fd, output->items + output->count, ITERATOR_READ_BYTES);
		if (got > 0)
			output->count += got;
		else if (got == 0 || (errno != EAGAIN && errno != EINTR))
			return got ? -errno : 0;
	}
}

static int iterate_once(const struct bpf_program *program, byte_buffer *ret)
{
	struct bpf_link *link = bpf_program__attach(program);
	if (!link)
		return -errno;

	byte_buffer output = { 0 };
	int err = programs_iterate(link, &output);
	bpf_link__destroy(link);
	if (err)
		free(output.items);
	else
		*ret = output;
	return err;
}

int programs_find_threads(struct programs *programs, uint64_t since_ns, struct found_thread **ret_threads,
			  size_t *ret_count)
{
	byte_buffer found = { 0 };

	programs_controls(programs)->found_since_ns = since_ns;
	int err = iterate_once(programs->skeleton->progs.find_threads, &found);
	*ret_threads = (struct found_thread *)found.items;
	*ret_count = found.count / sizeof(struct found_thread);
	return err;
}

int programs_list_unmoved(struct programs *programs, struct unmoved_thread **ret_threads, size_t *ret_count)
{
	byte_buffer found = { 0 };
	int err = programs->listing ? iterate_once(programs->skeleton->progs.list_unmoved, &found) : 0;

	*ret_threads = (struct unmoved_thread *)found.items;
	*ret_count = found.count / sizeof(struct unmoved_thread);
	return err;
}

void programs_start(struct programs *programs, uint64_t start_ns)
{
	programs->window_start_ns = start_ns;
	programs_controls(programs)->last_cut_ns = start_ns;
	programs_controls(programs)->start_ns = start_ns;
}

void programs_set_cut(struct programs *programs, uint64_t cut_ns)
{
	volatile struct controls *controls = programs_controls(programs);

	controls->last_cut_ns = programs->window_start_ns;
	__atomic_store_n(&controls->next_cut, (cut_ns & ~UINT64_C(1)) | !programs->slot, __ATOMIC_RELEASE);
}

void programs_follow_cpus(struct programs *programs)
{
	for (size_t i = 0; i < programs->sampler_count; i++)
		perf_events_follow_cpus(programs->samplers[i]);
}

volatile struct controls *programs_controls(struct programs *programs)
{
	return &programs->skeleton->bss->controls;
}

static int add_to_set(const struct bpf_map *set, uint64_t key)
{
	uint8_t present = true;
	return bpf_map_update_elem(bpf_map__fd(set), &key, &present, BPF_ANY);
}

int programs_add_target(struct programs *programs, uint64_t id)
{
	int err = add_to_set(programs->skeleton->maps.targets, id);

	__atomic_add_fetch(&programs_controls(programs)->targets_version, 1, __ATOMIC_RELEASE);
	return err;
}

void programs_remove_target(struct programs *programs, uint64_t id)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.targets), &id);
	__atomic_add_fetch(&programs_controls(programs)->targets_version, 1, __ATOMIC_RELEASE);
}

void programs_add_proof(struct programs *programs, uint64_t key)
{
	add_to_set(programs->skeleton->maps.proofs, key);
}

void programs_remove_proof(struct programs *programs, uint64_t key)
{
	bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.proofs), &key);
}

void programs_set_process_config(struct programs *programs, uint64_t pid, const struct process_config *config)
{
	bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.process_configs), &pid, config, BPF_ANY);
}

void programs_want_stacks(struct programs *programs, uint32_t pid, const struct wanted_stacks *wanted)
{
	bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.wanted_stacks), &pid, wanted, BPF_ANY);
}

const char *programs_describe_address(struct programs *programs, uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	int err = bpf_prog_test_run_opts(bpf_program__fd(programs->skeleton->progs.describe_address), &run);

	return err || !run.retval ? NULL : programs->skeleton->bss->symbol_text;
}

int programs_sum_tally(struct programs *programs, uint32_t slot, struct tally *sum)
{
	CLEANUP(free) struct tally *by_cpu = calloc(programs->cpu_count, sizeof(*by_cpu));
	int err = by_cpu ? bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.tallies), &slot, by_cpu) : -ENOMEM;

	for (int cpu = 0; !err && cpu < programs->cpu_count; cpu++)
		for (size_t word = 0; word < TALLY_WORDS; word++)
			((__u64 *)sum)[word] += ((const __u64 *)&by_cpu[cpu])[word];
	return err;
}

int programs_read_tally(struct programs *programs, struct tally *ret)
{
	struct tally sum = { 0 };

	for (uint32_t slot = 0; slot < WINDOW_SLOTS; slot++) {
		int err = programs_sum_tally(programs, slot, &sum);
		if (err)
			return err;
	}
	*ret = sum;
	return 0;
}

uint64_t programs_map_bytes(const struct programs *programs)
{
	return programs->map_bytes;
}
