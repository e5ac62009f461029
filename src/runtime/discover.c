/* Finds out which runtimes a process has. Each file is looked at once, however many processes map it. */
#include "base/text.h"
#include "runtime/registry.h"

#define MAX_FILES 8192

static void known_file_release(struct known_file *file)
{
	for (EACH_RUNTIME(id))
		cache_entry_drop(file->found[id]);
}

static struct known_file known_file_hold(const struct known_file *file)
{
	for (EACH_RUNTIME(id))
		if (file->found[id])
			cache_entry_hold(file->found[id]);
	return *file;
}

void discover_forget_files(struct runtimes *runtimes)
{
	TABLE_FOREACH(struct known_file, file, &runtimes->files)
		known_file_release(file);
	table_release(&runtimes->files);
}

static bool release_if_unused(UNUSED const void *key, void *value, UNUSED void *context)
{
	struct known_file *file = value;

	if (!file->is_used)
		known_file_release(file);
	return !file->is_used;
}

void discover_age_files(struct runtimes *runtimes)
{
	table_remove_if(&runtimes->files, release_if_unused, NULL);
	TABLE_FOREACH(struct known_file, file, &runtimes->files)
		file->is_used = false;
}

/* NULL if it has not been looked at. Several unwinders may ask at once. */
static struct known_file *use_file(const struct runtimes *runtimes, uint64_t module_id)
{
	struct known_file *file = table_find(&runtimes->files, &module_id);

	if (file && !__atomic_load_n(&file->is_used, __ATOMIC_RELAXED))
		__atomic_store_n(&file->is_used, true, __ATOMIC_RELAXED);
	return file;
}

static void *recognize(struct runtimes *runtimes, const struct runtime_ops *ops, const struct mapping *mapping,
		       struct object *object)
{
	bool is_wanted = ops->recognize && (!ops->visit_waits || runtimes->options.polls);
	CLEANUP(cache_entry_drop) void *file = is_wanted ? cache_entry_new(ops->file_bytes) : NULL;
	struct problem problem, report;

	int err = file ? ops->recognize(object, &problem, file) : -ENOENT;
	if (err == -ENOTSUP && !object_failure(object)) {
		problem_set(&report, 0, "%s: %s, so %s", mapping->path, problem.text,
			    ops->visit_waits ? "their waits are missing" : "its stacks have native frames only");
		registry_report(runtimes, report.text);
	}
	return err ? NULL : TAKE(file);
}

/* The caller releases it. */
static struct known_file examine(struct runtimes *runtimes, const struct mapping *mapping, struct object *object)
{
	uint64_t module_id = mapping->module_id;
	struct known_file *known = use_file(runtimes, module_id);
	if (known)
		return known_file_hold(known);

	struct known_file file = { .is_used = true };
	for (EACH_RUNTIME(id))
		file.found[id] = recognize(runtimes, registry_ops(runtimes, id), mapping, object);

	if (runtimes->files.count >= MAX_FILES)
		discover_forget_files(runtimes);
	bool is_new = false;
	known = table_insert(&runtimes->files, &module_id, &is_new);
	if (known && is_new)
		*known = known_file_hold(&file);
	return file;
}

static const struct runtime_instance *find_instance(const struct runtimes *runtimes, const struct process *process,
						    enum runtime_id id)
{
	const struct runtime_process *owner = registry_find(runtimes, process);
	return owner ? owner->instances[id] : NULL;
}

/* may_replace: the mapping is new, so a runtime that was loaded elsewhere before has now been loaded again. */
static void see_file(struct runtimes *runtimes, struct process *process, const struct mapping *mapping,
		     struct object *object, bool may_replace)
{
	struct known_file file = examine(runtimes, mapping, object);
	uint64_t bias = 0;

	for (EACH_RUNTIME(id)) {
		if (!file.found[id] || !object_load_bias(object, mapping->offset, mapping->start, mapping->end, &bias))
			continue;

		const struct runtime_instance *instance = find_instance(runtimes, process, id);
		if (!instance || (may_replace && instance->bias != bias))
			registry_attach(runtimes, process, id, file.found[id], bias);
	}
	known_file_release(&file);
}

static void see_jit_code(struct runtimes *runtimes, struct process *process)
{
	for (EACH_RUNTIME(id))
		if (registry_ops(runtimes, id)->follows_jit_code && !find_instance(runtimes, process, id))
			registry_attach(runtimes, process, id, NULL, 0);
}

enum runtime_id runtimes_guess(const struct runtimes *runtimes, const char *path)
{
	const char *name = text_base_name(path);

	for (EACH_RUNTIME(id))
		for (const char *const *start = registry_ops(runtimes, id)->file_names; start && *start; start++)
			if (text_starts_with(name, *start))
				return id;
	return RUNTIME_NONE;
}

bool runtimes_need_mapping(const struct runtimes *runtimes, const struct mapping *mapping)
{
	return !*mapping->path || runtimes_guess(runtimes, mapping->path);
}

static void see_mapping(struct runtimes *runtimes, struct process *process, struct mapping *mapping)
{
	if (!*mapping->path) {
		see_jit_code(runtimes, process);
		return;
	}

	struct object *object = runtimes->options.open(process, mapping, runtimes->options.context);
	if (object)
		see_file(runtimes, process, mapping, object, true);
}

void runtimes_see_mapping(struct runtimes *runtimes, struct process *process, struct mapping *mapping)
{
	if (runtimes_need_mapping(runtimes, mapping))
		see_mapping(runtimes, process, mapping);
}

struct visit {
	struct runtimes *runtimes;
	struct process *process;
};

static void visit_mapping(struct mapping *mapping, void *context)
{
	const struct visit *visit = context;

	if ((mapping->is_program && mapping->module_id) || runtimes_need_mapping(visit->runtimes, mapping))
		see_mapping(visit->runtimes, visit->process, mapping);
}

void runtimes_see_process(struct runtimes *runtimes, struct process *process)
{
	process_visit_mappings(process, visit_mapping, &(struct visit){ runtimes, process });
}

/* Whether the file has not been looked at, or holds a runtime that the process has not attached. */
static bool is_news(const struct runtimes *runtimes, const struct process *process, const struct mapping *mapping)
{
	const struct known_file *file = use_file(runtimes, mapping->module_id);
	if (!file)
		return true;

	for (EACH_RUNTIME(id))
		if (file->found[id] && !find_instance(runtimes, process, id))
			return true;
	return false;
}

bool runtimes_need_stack(const struct runtimes *runtimes, const struct process *process,
			 const struct unwind_result *native)
{
	const struct object *last = NULL;

	for (const struct unwind_frame *frame = native->frames; frame < native->frames + native->count; frame++) {
		const struct unwind_code *code = &frame->code;
		if (code->kind == UNWIND_CODE_JIT ||
		    (code->object && code->object != last && is_news(runtimes, process, code->mapping)))
			return true;
		last = code->object;
	}
	return runtimes_need_process(runtimes, process);
}

void discover_in_stack(struct runtimes *runtimes, const struct runtime_sample *sample)
{
	const void *last = NULL;

	for (size_t i = 0; i < sample->native->count; i++) {
		const struct unwind_code *code = &sample->native->frames[i].code;
		if (code->mapping == last)
			continue;

		last = code->mapping;
		if (code->kind == UNWIND_CODE_JIT)
			see_jit_code(runtimes, sample->process);
		else if (code->object && is_news(runtimes, sample->process, code->mapping))
			see_file(runtimes, sample->process, code->mapping, code->object, false);
	}
}
