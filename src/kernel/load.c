#include "kernel/load.h"

#include <errno.h>
#include <libdeflate.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/types.h"
#include "kernel/uprobe_link.h"
#include "kernel/wait_calls.h"

#include "main_object.inc"

#define FDINFO_BYTES 512

static void choose_programs(struct ebprofd_bpf *skeleton, const struct programs_plan *plan)
{
	const bool waits = plan->sources[SOURCE_WAIT];
	const bool sends_in_switch = !plan->settings.has_resume_hook || plan->settings.on_cpu_time;
	/* The scheduler does not say how much of a thread's time was on one CPU. */
	const bool counts_cpu_time = plan->sources[SOURCE_CPU] && plan->settings.only_cpu < 0;
	const struct {
		struct bpf_program *program;
		bool is_needed;
	} optional[] = {
		{ skeleton->progs.on_exec, plan->settings.selection == SELECT_DESCENDANTS },
		{ skeleton->progs.on_join, plan->settings.selection == SELECT_CGROUPS },
		{ skeleton->progs.on_switch, waits && !sends_in_switch },
		{ skeleton->progs.on_switch_sending, waits && sends_in_switch },
		{ skeleton->progs.on_thread_exit, plan->settings.cpu_clocks },
		{ skeleton->progs.count_cpu_time, counts_cpu_time },
		{ skeleton->progs.on_cpu_exit, counts_cpu_time },
		{ skeleton->progs.list_threads, waits },
		{ skeleton->progs.list_unmoved, waits },
		{ skeleton->progs.on_waking, waits && plan->settings.has_waking_hook },
		{ skeleton->progs.on_resume_tracepoint, waits && plan->resume_hook == RESUME_TRACEPOINT },
		{ skeleton->progs.on_resume_fentry, waits && plan->resume_hook == RESUME_FENTRY },
		{ skeleton->progs.on_resume_kprobe, waits && plan->resume_hook == RESUME_KPROBE },
	};
	struct bpf_program *program;

	bpf_object__for_each_program(program, skeleton->obj)
		for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
			if (text_starts_with(bpf_program__name(program), source_info(source)->program_prefix))
				bpf_program__set_autoload(program, plan->sources[source]);
	for (size_t i = 0; i < LENGTH(optional); i++)
		bpf_program__set_autoload(optional[i].program, optional[i].is_needed);
	if (plan->has_uprobe_links)
		bpf_program__set_expected_attach_type(skeleton->progs.on_allocator_site, UPROBE_LINK_ATTACH_TYPE);
}

static uint32_t scratch_slots_needed(const struct programs_plan *plan)
{
	uint32_t last = plan->settings.wakers ? SCRATCH_WAKER : SCRATCH_LIST;

	for (enum stack_source source = 0; source < SOURCE_WEIGHTED; source++)
		if (plan->sources[source])
			last = MAX(last, source_info(source)->scratch);
	return last + 1;
}

static int create_window_maps(struct programs *programs)
{
	for (size_t slot = 0; slot < WINDOW_SLOTS; slot++) {
		programs->stack_maps[slot] =
			bpf_map_create(BPF_MAP_TYPE_STACK_TRACE, "stacks", sizeof(uint32_t),
				       MAX_CHAIN_FRAMES * sizeof(uint64_t), programs->plan.stack_slots, NULL);
		if (programs->stack_maps[slot] < 0)
			return programs->stack_maps[slot];
		programs->count_maps[slot] = bpf_map_create(BPF_MAP_TYPE_HASH, "counts", sizeof(struct count_key),
							    sizeof(struct count), programs->plan.count_slots, NULL);
		if (programs->count_maps[slot] < 0)
			return programs->count_maps[slot];
	}
	bpf_map__set_inner_map_fd(programs->skeleton->maps.stack_maps, programs->stack_maps[0]);
	bpf_map__set_inner_map_fd(programs->skeleton->maps.count_maps, programs->count_maps[0]);
	return 0;
}

/* Each update waits for running programs, so the slots of a map are filled in one call. */
static int fill_slots(struct bpf_map *outer, const int inner[WINDOW_SLOTS])
{
	uint32_t slots[WINDOW_SLOTS] = { 0, 1 }, count = WINDOW_SLOTS;
	int err = 0;

	if (!bpf_map_update_batch(bpf_map__fd(outer), slots, inner, &count, NULL))
		return 0;
	for (size_t i = 0; !err && i < WINDOW_SLOTS; i++)
		err = bpf_map_update_elem(bpf_map__fd(outer), &slots[i], &inner[i], BPF_ANY);
	return err;
}

static uint64_t reported_bytes(int map_fd)
{
	char path[FDINFO_BYTES], info[FDINFO_BYTES];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", map_fd);
	file_read_start(path, info, sizeof(info));
	const char *line = strstr(info, "memlock:");
	return line ? strtoull(line + strlen("memlock:"), NULL, 10) : 0;
}

uint64_t load_map_bytes(const struct bpf_map *map)
{
	return reported_bytes(bpf_map__fd(map));
}

static void measure_maps(struct programs *programs)
{
	struct bpf_map *map;

	/* Before Linux 6.4 a ring reports nothing. */
	bpf_object__for_each_map(map, programs->skeleton->obj)
		programs->map_bytes +=
			map == programs->skeleton->maps.ring ? programs->plan.settings.ring_bytes : load_map_bytes(map);
	for (size_t slot = 0; slot < WINDOW_SLOTS; slot++)
		programs->map_bytes +=
			reported_bytes(programs->stack_maps[slot]) + reported_bytes(programs->count_maps[slot]);
}

static int explain(int err, struct problem *problem)
{
	if (err == -ENOMEM || err == -E2BIG)
		return problem_set(problem, err,
				   "cannot create the BPF maps: %s; lower --ring-size or "
				   "--stack-storage-size, or raise the memory limit",
				   strerror(-err));
	if (err == -EMFILE || err == -ENFILE)
		return problem_set(problem, err,
				   "cannot load the BPF programs: too many open files; raise `ulimit -n`");
	return problem_set(problem, err,
			   "the kernel refused the BPF programs: %s; --verbose shows its reason, and "
			   "--check what this host lacks",
			   strerror(-err));
}

static int write_excerpt(int fd, const struct btf *kernel, const struct bpf_object *programs)
{
	CLEANUP(btf__free) struct btf *excerpt = types_excerpt(kernel, bpf_object__btf(programs));
	uint32_t size = 0;
	const void *bytes = excerpt ? btf__raw_data(excerpt, &size) : NULL;

	return bytes && write(fd, bytes, size) == (ssize_t)size ? 0 : -ENOMEM;
}

void *load_unpack(const void *packed, size_t packed_size, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	CLEANUP(free) void *bytes = malloc(size);
	bool is_done =
		inflater && bytes && !libdeflate_gzip_decompress(inflater, packed, packed_size, bytes, size, NULL);

	libdeflate_free_decompressor(inflater);
	return is_done ? TAKE(bytes) : NULL;
}

/* libbpf copies what it needs of the object. */
struct ebprofd_bpf *load_open_skeleton(bool can_call_walkers, const struct bpf_object_open_opts *options)
{
	CLEANUP(free) void *object = load_unpack(ebprofd_packed, sizeof(ebprofd_packed), ebprofd_bytes);
	struct ebprofd_bpf *skeleton = calloc(1, sizeof(*skeleton));
	int err = object && skeleton ? ebprofd_bpf__create_skeleton(skeleton) : -ENOMEM;

	if (!err && !can_call_walkers)
		walkers_remove_calls(object, ebprofd_bytes);
	if (!err) {
		skeleton->skeleton->data = object;
		skeleton->skeleton->data_sz = ebprofd_bytes;
		err = bpf_object__open_skeleton(skeleton->skeleton, options);
	}
	if (!err)
		return skeleton;

	ebprofd_bpf__destroy(skeleton);
	errno = -err;
	return NULL;
}

/* libbpf takes the name of the excerpt's file now, and reads it when the programs are loaded. Without the file it
 * goes by the kernel's types, and only takes longer. */
static int open_programs(struct programs *programs, const struct btf *kernel)
{
	int excerpt_fd = programs->excerpt_fd = memfd_create("types", MFD_CLOEXEC);

	snprintf(programs->excerpt_path, sizeof(programs->excerpt_path), "/proc/self/fd/%d", excerpt_fd);
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = programs->excerpt_path);
	programs->skeleton = excerpt_fd < 0 ? NULL : load_open_skeleton(programs->can_call_walkers, &options);
	if (programs->skeleton && !write_excerpt(excerpt_fd, kernel, programs->skeleton->obj))
		return 0;

	programs->excerpt_path[0] = '\0';
	ebprofd_bpf__destroy(programs->skeleton);
	programs->skeleton = load_open_skeleton(programs->can_call_walkers, NULL);
	return programs->skeleton ? 0 : -errno;
}

int load_programs(struct programs *programs, struct features *features, struct problem *problem)
{
	const struct programs_plan *plan = &programs->plan;

	programs->can_call_walkers = walkers_can_be_called();
	int err = open_programs(programs, features->types);
	btf__free(TAKE(features->types));
	if (err)
		return explain(err, problem);

	struct ebprofd_bpf *skeleton = programs->skeleton;
	skeleton->rodata->settings = plan->settings;
	wait_calls_fill(skeleton->rodata->wait_calls);
	skeleton->bss->controls.next_cut = UINT64_MAX;
	choose_programs(skeleton, plan);
	bpf_map__set_max_entries(skeleton->maps.ring, plan->settings.ring_bytes);
	bpf_map__set_max_entries(skeleton->maps.scratches, scratch_slots_needed(plan));
	bpf_map__set_max_entries(skeleton->maps.process_configs, plan->settings.copy_slots ? plan->process_slots : 1);
	bpf_map__set_max_entries(skeleton->maps.proofs, plan->settings.count_proven ? plan->proof_slots : 1);
	if (!plan->sources[SOURCE_WAIT] && !plan->settings.cmdline_slots)
		bpf_map__set_max_entries(skeleton->maps.counted_details, 1);
	if (!plan->settings.allocations)
		bpf_map__set_max_entries(skeleton->maps.inner_calls, 1);
	if (!plan->settings.live_allocations)
		bpf_map__set_max_entries(skeleton->maps.live_blocks, 1);

	err = create_window_maps(programs);
	if (err == -EINVAL &&
	    file_read_number("/proc/sys/kernel/perf_event_max_stack", MAX_CHAIN_FRAMES) < MAX_CHAIN_FRAMES)
		return problem_set(problem, err,
				   "cannot create the stack maps: kernel.perf_event_max_stack is below %d; "
				   "raise it with sysctl",
				   MAX_CHAIN_FRAMES);
	if (!err)
		err = ebprofd_bpf__load(skeleton);
	if (!err)
		err = fill_slots(skeleton->maps.stack_maps, programs->stack_maps);
	if (!err)
		err = fill_slots(skeleton->maps.count_maps, programs->count_maps);
	if (err)
		return explain(err, problem);

	measure_maps(programs);
	/* Or the large buffers that come next would be cut from pages that loading has left resident. */
	malloc_trim(0);
	return 0;
}
