/* Loads a runtime's walker into the running programs; see abi/walkers.h. */
#include <string.h>

#include "abi/walkers.h"
#include "base/text.h"
#include "kernel/load.h"

#include "walker_objects.inc"

#define OBJECT_ROW(ID, name) [RUNTIME_##ID] = { #name, name##_packed, sizeof(name##_packed), name##_bytes },
#define HOOK_ROW(hook, slot) { "on_" #hook, "walk_" #hook, #hook "_walkers", slot },

static const struct {
	const char *name;
	const void *packed;
	size_t packed_size;
	size_t size;
} objects[RUNTIME_COUNT] = { RUNTIMES_WITH_WALKER(OBJECT_ROW) };

static const struct hook {
	const char *caller_prefix;
	const char *walker;
	const char *table;
	enum scratch_slot slot;
} hooks[] = { WALKER_HOOKS_AND_SWITCH(HOOK_ROW) };

DEFINE_CLEANUP(struct bpf_object *, bpf_object__close)

bool walkers_can_be_called(void)
{
	CLEANUP(close)
	int table = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, sizeof(uint32_t), sizeof(uint32_t), 1, NULL);
	const struct bpf_insn trial[] = {
		{ .code = BPF_LD | BPF_DW, .dst_reg = BPF_REG_2, .src_reg = BPF_PSEUDO_MAP_FD, .imm = table },
		{ 0 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ .code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	CLEANUP(close) int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", trial, LENGTH(trial), NULL);
	return program >= 0;
}

void walkers_remove_calls(void *object, size_t size)
{
	static const struct bpf_insn call = { .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call };
	static const struct bpf_insn nothing = { .code = BPF_JMP | BPF_JA };

	/* There is one, and the code comes first in the file. */
	void *found = memmem(object, size, &call, sizeof(call));
	if (found)
		memcpy(found, &nothing, sizeof(nothing));
}

/* NULL if this hook copies no stacks. */
static const struct bpf_program *find_caller(const struct programs *programs, const struct hook *hook)
{
	const struct settings *settings = &programs->plan.settings;
	const struct ebprofd_bpf *skeleton = programs->skeleton;
	struct bpf_program *program;

	if (!(settings->copy_slots & 1 << hook->slot) || (hook->slot == SCRATCH_WAKER && !settings->wakers))
		return NULL;
	bpf_object__for_each_program(program, skeleton->obj) {
		bool is_switch = program == skeleton->progs.on_switch || program == skeleton->progs.on_switch_sending;
		if (bpf_program__autoload(program) && !(is_switch && settings->has_resume_hook) &&
		    text_starts_with(bpf_program__name(program), hook->caller_prefix))
			return program;
	}
	return NULL;
}

static int copy_type(struct bpf_program *walker, const struct bpf_program *caller)
{
	bpf_program__set_type(walker, bpf_program__type(caller));
	bpf_program__set_expected_attach_type(walker, bpf_program__expected_attach_type(caller));
	if (bpf_program__type(caller) != BPF_PROG_TYPE_TRACING)
		return 0;
	return bpf_program__set_attach_target(walker, 0, strchr(bpf_program__section_name(caller), '/') + 1);
}

static int choose_programs(const struct programs *programs, struct bpf_object *object)
{
	int err = 0;

	for (const struct hook *hook = hooks; !err && hook < hooks + LENGTH(hooks); hook++) {
		struct bpf_program *walker = bpf_object__find_program_by_name(object, hook->walker);
		const struct bpf_program *caller = find_caller(programs, hook);
		bpf_program__set_autoload(walker, caller != NULL);
		err = caller ? copy_type(walker, caller) : 0;
	}
	return err;
}

/* NULL if the map is the walker's own. */
static const struct bpf_map *shared_map(const struct programs *programs, const struct bpf_map *map)
{
	return bpf_map__is_internal(map) ? NULL
					 : bpf_object__find_map_by_name(programs->skeleton->obj, bpf_map__name(map));
}

static int share_maps(const struct programs *programs, struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		const struct bpf_map *shared = shared_map(programs, map);
		int err = shared ? bpf_map__reuse_fd(map, bpf_map__fd(shared)) : 0;
		if (err)
			return err;
	}
	return 0;
}

/* The tables then hold the programs, and those hold their maps. */
static int fill_tables(struct programs *programs, const struct bpf_object *object, uint32_t runtime)
{
	struct bpf_map *map;
	int err = 0;

	for (const struct hook *hook = hooks; !err && hook < hooks + LENGTH(hooks); hook++) {
		const struct bpf_program *walker = bpf_object__find_program_by_name(object, hook->walker);
		int table = bpf_object__find_map_fd_by_name(programs->skeleton->obj, hook->table);
		if (bpf_program__autoload(walker))
			err = bpf_map_update_elem(table, &runtime, &(int){ bpf_program__fd(walker) }, BPF_ANY);
	}
	bpf_object__for_each_map(map, object)
		programs->map_bytes += shared_map(programs, map) ? 0 : load_map_bytes(map);
	return err;
}

int programs_load_walker(struct programs *programs, enum runtime_id runtime, struct problem *problem)
{
	if (!objects[runtime].size || runtime == BUILT_IN_RUNTIME ||
	    !(programs->plan.settings.walkers & 1 << runtime) || TAKE_OR(programs->has_tried_walker[runtime], true))
		return 0;
	if (!programs->can_call_walkers)
		return problem_set(problem, -EOPNOTSUPP,
				   "this kernel cannot run the BPF program that reads %s frames, so they are marked as "
				   "missing; set net.core.bpf_jit_enable to 1, and on arm64 use Linux 6.0 or later",
				   objects[runtime].name);

	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = objects[runtime].name,
		    .btf_custom_path = programs->excerpt_path[0] ? programs->excerpt_path : NULL);
	CLEANUP(free)
	void *bytes = load_unpack(objects[runtime].packed, objects[runtime].packed_size, objects[runtime].size);
	CLEANUP(bpf_object__close)
	struct bpf_object *object = bpf_object__open_mem(bytes, objects[runtime].size, &options);

	int err = object ? choose_programs(programs, object) : -errno;
	if (!err)
		err = share_maps(programs, object) ?: bpf_object__load(object) ?: fill_tables(programs, object, runtime);
	if (err)
		return problem_set(
			problem, err,
			"cannot load the BPF program that reads %s frames: %s, so they are marked as missing; "
			"--verbose shows the kernel's reason",
			objects[runtime].name, strerror(-err));
	return 0;
}
