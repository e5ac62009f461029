#include "kernel/probes.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "kernel/load.h"

#define ITERATOR_READ_BYTES (64 * KIB)

static int keep_link(struct probes *probes, const struct bpf_program *program, struct bpf_link *link,
		     struct problem *problem)
{
	int err = link ? ARRAY_PUSH(probes->links, link) : -errno;

	if (!err)
		return 0;
	bpf_link__destroy(link);
	return problem_set(problem, err, "cannot attach to %s: %s; `ebprofd --check` shows what this host lacks",
			   bpf_program__section_name(program), strerror(-err));
}

static int attach_loaded(struct probes *probes, struct bpf_program *const *programs, size_t count,
			 struct problem *problem)
{
	for (size_t i = 0; i < count; i++) {
		if (!bpf_program__autoload(programs[i]))
			continue;
		int err = keep_link(probes, programs[i], bpf_program__attach(programs[i]), problem);
		if (err)
			return err;
	}
	return 0;
}

int probes_new(const struct probes_plan *plan, struct features *features, struct probes **ret, struct problem *problem)
{
	CLEANUP(probes_free) struct probes *probes = malloc(sizeof(*probes));
	if (!probes)
		return problem_set(problem, -ENOMEM, "out of memory");

	*probes = (struct probes){ .plan = *plan, .stack_maps = { -1, -1 }, .count_maps = { -1, -1 } };
	probes->cpu_count = libbpf_num_possible_cpus();
	if (probes->cpu_count <= 0)
		return problem_set(problem, -ENOENT, "cannot count the CPUs; mount /sys");

	int err = load_programs(probes, features, problem);
	if (err)
		return err;

	struct programs *skeleton = probes->skeleton;
	struct bpf_program *lifecycle[] = { skeleton->progs.on_fork, skeleton->progs.on_exec, skeleton->progs.on_cgroup,
					    skeleton->progs.on_join, skeleton->progs.on_hotplug };
	err = attach_loaded(probes, lifecycle, LENGTH(lifecycle), problem);
	if (err)
		return err;

	*ret = TAKE(probes);
	return 0;
}

void probes_stop(struct probes *probes)
{
	while (probes->sampler_count)
		perf_events_free(probes->samplers[--probes->sampler_count]);
	while (probes->links.count)
		bpf_link__destroy(probes->links.items[--probes->links.count]);
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;

	probes_stop(probes);
	free(probes->links.items);
	bpf_link__destroy(probes->listing);
	programs__destroy(probes->skeleton);
	for (size_t slot = 0; slot < WINDOW_SLOTS; slot++) {
		close_cleanup(&probes->stack_maps[slot]);
		close_cleanup(&probes->count_maps[slot]);
	}
	free(probes);
}

static int attach_events(struct probes *probes, enum stack_source source, struct problem *problem)
{
	const struct source_event *events = source_info(source)->events;

	for (size_t i = 0; i < MAX_SOURCE_EVENTS && events[i].program; i++) {
		struct bpf_program *program =
			bpf_object__find_program_by_name(probes->skeleton->obj, events[i].program);
		int err = perf_events_new(events[i].choice.name ? &events[i].choice : &probes->plan.events[source],
					  bpf_program__fd(program), probes->plan.settings.only_cpu,
					  &probes->samplers[probes->sampler_count], problem);
		if (err)
			return err;
		probes->sampler_count++;
	}
	return 0;
}

static int attach_source(struct probes *probes, enum stack_source source, struct problem *problem)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, probes->skeleton->obj) {
		if (bpf_program__type(program) != BPF_PROG_TYPE_TRACING ||
		    !text_starts_with(bpf_program__name(program), source_info(source)->program_prefix))
			continue;
		int err = attach_loaded(probes, &program, 1, problem);
		if (err)
			return err;
	}
	return attach_events(probes, source, problem);
}

int probes_attach(struct probes *probes, struct problem *problem)
{
	const struct programs *skeleton = probes->skeleton;
	struct bpf_program *kprobe = skeleton->progs.on_resume_kprobe;
	struct bpf_program *hooks[] = { skeleton->progs.on_resume_tracepoint, skeleton->progs.on_resume_fentry,
					skeleton->progs.on_waking };

	int err = attach_loaded(probes, hooks, LENGTH(hooks), problem);
	if (!err && bpf_program__autoload(kprobe))
		err = keep_link(probes, kprobe, bpf_program__attach_kprobe(kprobe, false, probes->plan.resume_symbol),
				problem);
	if (!err && bpf_program__autoload(skeleton->progs.list_threads)) {
		err = attach_loaded(probes, &skeleton->progs.list_threads, 1, problem);
		/* The last window is listed after the other links have gone. */
		probes->listing = err ? NULL : probes->links.items[--probes->links.count];
	}
	for (enum stack_source source = 0; !err && source < SOURCE_WEIGHTED; source++)
		if (probes->plan.sources[source])
			err = attach_source(probes, source, problem);
	return err;
}

int probes_iterate(struct bpf_link *link, byte_buffer *output)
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
	int err = probes_iterate(link, &output);
	bpf_link__destroy(link);
	if (err)
		free(output.items);
	else
		*ret = output;
	return err;
}

int probes_find_threads(struct probes *probes, uint64_t since_ns, struct found_thread **ret_threads, size_t *ret_count)
{
	byte_buffer found = { 0 };

	probes_controls(probes)->found_since_ns = since_ns;
	int err = iterate_once(probes->skeleton->progs.find_threads, &found);
	*ret_threads = (struct found_thread *)found.items;
	*ret_count = found.count / sizeof(struct found_thread);
	return err;
}

int probes_list_unmoved(struct probes *probes, struct unmoved_thread **ret_threads, size_t *ret_count)
{
	byte_buffer found = { 0 };
	int err = probes->listing ? iterate_once(probes->skeleton->progs.list_unmoved, &found) : 0;

	*ret_threads = (struct unmoved_thread *)found.items;
	*ret_count = found.count / sizeof(struct unmoved_thread);
	return err;
}

void probes_start(struct probes *probes, uint64_t start_ns)
{
	probes->window_start_ns = start_ns;
	probes_controls(probes)->last_cut_ns = start_ns;
	probes_controls(probes)->start_ns = start_ns;
}

void probes_set_cut(struct probes *probes, uint64_t cut_ns)
{
	volatile struct controls *controls = probes_controls(probes);

	controls->last_cut_ns = probes->window_start_ns;
	__atomic_store_n(&controls->next_cut, (cut_ns & ~UINT64_C(1)) | !probes->slot, __ATOMIC_RELEASE);
}

void probes_follow_cpus(struct probes *probes)
{
	for (size_t i = 0; i < probes->sampler_count; i++)
		perf_events_follow_cpus(probes->samplers[i]);
}

volatile struct controls *probes_controls(struct probes *probes)
{
	return &probes->skeleton->bss->controls;
}

static int add_to_set(const struct bpf_map *set, uint64_t key)
{
	uint8_t present = true;
	return bpf_map_update_elem(bpf_map__fd(set), &key, &present, BPF_ANY);
}

int probes_add_target(struct probes *probes, uint64_t id)
{
	int err = add_to_set(probes->skeleton->maps.targets, id);

	__atomic_add_fetch(&probes_controls(probes)->targets_version, 1, __ATOMIC_RELEASE);
	return err;
}

void probes_remove_target(struct probes *probes, uint64_t id)
{
	bpf_map_delete_elem(bpf_map__fd(probes->skeleton->maps.targets), &id);
	__atomic_add_fetch(&probes_controls(probes)->targets_version, 1, __ATOMIC_RELEASE);
}

void probes_add_proof(struct probes *probes, uint64_t key)
{
	add_to_set(probes->skeleton->maps.proofs, key);
}

void probes_remove_proof(struct probes *probes, uint64_t key)
{
	bpf_map_delete_elem(bpf_map__fd(probes->skeleton->maps.proofs), &key);
}

void probes_set_hint(struct probes *probes, uint32_t pid, const struct hint *hint)
{
	bpf_map_update_elem(bpf_map__fd(probes->skeleton->maps.hints), &pid, hint, BPF_ANY);
}

void probes_set_python(struct probes *probes, uint64_t pid, const struct python_process *python)
{
	bpf_map_update_elem(bpf_map__fd(probes->skeleton->maps.pythons), &pid, python, BPF_ANY);
}

const char *probes_describe_address(struct probes *probes, uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	int err = bpf_prog_test_run_opts(bpf_program__fd(probes->skeleton->progs.describe_address), &run);

	return err || !run.retval ? NULL : probes->skeleton->bss->symbol_text;
}

int probes_sum_tally(struct probes *probes, uint32_t slot, struct tally *sum)
{
	CLEANUP(free) struct tally *by_cpu = calloc(probes->cpu_count, sizeof(*by_cpu));
	int err = by_cpu ? bpf_map_lookup_elem(bpf_map__fd(probes->skeleton->maps.tallies), &slot, by_cpu) : -ENOMEM;

	for (int cpu = 0; !err && cpu < probes->cpu_count; cpu++)
		for (size_t word = 0; word < TALLY_WORDS; word++)
			((__u64 *)sum)[word] += ((const __u64 *)&by_cpu[cpu])[word];
	return err;
}

int probes_read_tally(struct probes *probes, struct tally *ret)
{
	struct tally sum = { 0 };

	for (uint32_t slot = 0; slot < WINDOW_SLOTS; slot++) {
		int err = probes_sum_tally(probes, slot, &sum);
		if (err)
			return err;
	}
	*ret = sum;
	return 0;
}

uint64_t probes_map_bytes(const struct probes *probes)
{
	return probes->map_bytes;
}
