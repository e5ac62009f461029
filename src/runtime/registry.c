/* The processes that have runtimes: their instances, their periodic work and their memory. */
#include "runtime/registry.h"

#include "base/clock.h"
#include "base/text.h"

#define MAX_REPORTS 256
#define MAX_INSTANCE_BYTES (32 * MIB)
#define MAX_CACHE_BYTES (8 * MIB)
#define MAX_PAGE_BYTES (4 * MIB)

#define TABLE_ROW(ID, name) [RUNTIME_##ID] = &name##_runtime,

/* All three shrink alike. */
static size_t allowed_bytes(const struct runtimes_options *options, size_t usual_bytes)
{
	const size_t total_bytes = MAX_INSTANCE_BYTES + MAX_CACHE_BYTES + MAX_PAGE_BYTES;

	return usual_bytes * MIN(options->max_bytes ?: total_bytes, total_bytes) / total_bytes;
}

int runtimes_new(const struct runtimes_options *options, struct runtimes **ret)
{
	static const struct runtime_ops *const table[RUNTIME_COUNT] = { RUNTIMES_IN_DAEMON(TABLE_ROW) };

	struct runtimes *runtimes = malloc(sizeof(*runtimes));
	if (!runtimes)
		return -ENOMEM;

	*runtimes = (struct runtimes){
		.options = *options,
		.processes = TABLE_OF(uint64_t, struct runtime_process *),
		.files = TABLE_OF(uint64_t, struct known_file),
		.cache = cache_of(sizeof(struct cache_key), allowed_bytes(options, MAX_CACHE_BYTES)),
		.next_due_ns = UINT64_MAX,
	};
	runtimes->options.table = options->table ?: table;
	*ret = runtimes;
	return 0;
}

static void detach(struct runtime_instance *instance)
{
	if (instance && instance_ops(instance)->detach)
		instance_ops(instance)->detach(instance);
	free(instance);
}

static void free_process(struct runtime_process *owner)
{
	owner->runtimes->bytes -= owner->bytes;
	owner->runtimes->page_bytes -= owner->page_bytes;
	for (EACH_RUNTIME(id))
		detach(owner->instances[id]);
	page_cache_release(&owner->pages);
	free(owner);
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;

	TABLE_FOREACH(struct runtime_process *, owner, &runtimes->processes)
		free_process(*owner);
	table_release(&runtimes->processes);
	runtimes_shed(runtimes);
	intern_release(&runtimes->reports);
	free(runtimes);
}

struct runtime_process *registry_find(const struct runtimes *runtimes, const struct process *process)
{
	struct runtime_process **owner = table_find(&runtimes->processes, &process->serial);
	return owner ? *owner : NULL;
}

struct runtime_process *registry_add(struct runtimes *runtimes, struct process *process)
{
	struct runtime_process *known = registry_find(runtimes, process);
	if (known)
		return known;

	CLEANUP(free) struct runtime_process *owner = malloc(sizeof(*owner));
	struct runtime_process **slot = owner ? table_insert(&runtimes->processes, &process->serial, NULL) : NULL;
	if (!slot)
		return NULL;

	*owner = (struct runtime_process){ runtimes, process,
					   .pages = page_cache_of(runtimes->options.io, process->pid) };
	*slot = TAKE(owner);
	return *slot;
}

void runtimes_forget(struct runtimes *runtimes, const struct process *process)
{
	struct runtime_process *owner = registry_find(runtimes, process);
	if (!owner)
		return;

	table_remove(&runtimes->processes, &process->serial);
	free_process(owner);
}

void registry_attach(struct runtimes *runtimes, struct process *process, enum runtime_id id, const void *file,
		     uint64_t bias)
{
	const struct runtime_ops *ops = registry_ops(runtimes, id);
	struct runtime_process *owner = registry_add(runtimes, process);
	struct runtime_instance *instance = owner ? malloc(sizeof(*instance)) : NULL;
	if (!instance)
		return;

	*instance = (struct runtime_instance){ id,
					       process,
					       &runtimes->options,
					       &owner->pages.reader,
					       .scope = process->serial,
					       .owner = owner,
					       .bias = bias };
	registry_enter(owner, clock_monotonic_ns());
	detach(TAKE(owner->instances[id]));
	if (ops->attach && ops->attach(instance, file, bias))
		detach(instance);
	else
		owner->instances[id] = instance;
	registry_leave(owner);
}

bool runtimes_need_process(const struct runtimes *runtimes, const struct process *process)
{
	const struct runtime_process *owner = registry_find(runtimes, process);
	if (!owner)
		return false;

	for (EACH_INSTANCE(instance, owner))
		if (instance_ops(instance)->step || instance_ops(instance)->splice)
			return true;
	return false;
}

static void measure(struct runtime_process *owner)
{
	struct runtimes *runtimes = owner->runtimes;

	runtimes->bytes -= owner->bytes;
	runtimes->page_bytes -= owner->page_bytes;
	owner->bytes = 0;
	for (EACH_INSTANCE(instance, owner))
		owner->bytes += instance_ops(instance)->bytes ? instance_ops(instance)->bytes(instance) : 0;
	owner->page_bytes = page_cache_bytes(&owner->pages);
	runtimes->bytes += owner->bytes;
	runtimes->page_bytes += owner->page_bytes;
}

static void shed_process(struct runtime_process *owner)
{
	for (EACH_INSTANCE(instance, owner))
		if (instance_ops(instance)->shed)
			instance_ops(instance)->shed(instance);
	page_cache_release(&owner->pages);
	measure(owner);
}

static struct runtime_process *least_recently_used(const struct runtimes *runtimes)
{
	struct runtime_process *oldest = NULL;

	TABLE_FOREACH(struct runtime_process *, owner, &runtimes->processes)
		if (!(*owner)->is_busy && (*owner)->bytes && (!oldest || (*owner)->used_ns < oldest->used_ns))
			oldest = *owner;
	return oldest;
}

static void keep_to_budget(struct runtimes *runtimes)
{
	/* Pages are of no use to later samples, so there is no point in choosing among them. */
	if (runtimes->page_bytes > allowed_bytes(&runtimes->options, MAX_PAGE_BYTES)) {
		TABLE_FOREACH(struct runtime_process *, owner, &runtimes->processes) {
			if (!(*owner)->is_busy && (*owner)->page_bytes) {
				page_cache_release(&(*owner)->pages);
				measure(*owner);
			}
		}
	}

	for (size_t before = SIZE_MAX;
	     runtimes->bytes > allowed_bytes(&runtimes->options, MAX_INSTANCE_BYTES) && runtimes->bytes < before;) {
		struct runtime_process *oldest = least_recently_used(runtimes);
		before = runtimes->bytes;
		if (oldest)
			shed_process(oldest);
	}
}

size_t runtimes_bytes(const struct runtimes *runtimes)
{
	return runtimes->bytes + runtimes->page_bytes + runtimes->cache.young_bytes + runtimes->cache.old_bytes +
	       table_bytes(&runtimes->files);
}

void runtimes_shed(struct runtimes *runtimes)
{
	TABLE_FOREACH(struct runtime_process *, owner, &runtimes->processes)
		if (!(*owner)->is_busy)
			shed_process(*owner);
	cache_release(&runtimes->cache);
	discover_forget_files(runtimes);
}

void runtimes_age(struct runtimes *runtimes)
{
	cache_age(&runtimes->cache);
	discover_age_files(runtimes);
}

static uint64_t due_ns(const struct runtime_process *owner)
{
	uint64_t earliest_ns = UINT64_MAX;

	for (EACH_INSTANCE(instance, owner))
		if (instance->tick_ns && !owner->is_tick_taken)
			earliest_ns = MIN(earliest_ns, instance->tick_ns);
	return earliest_ns;
}

void registry_enter(struct runtime_process *owner, uint64_t time_ns)
{
	const struct process *process = owner->process;
	/* The thread seen last may have ended, so it is used only once the main thread has. */
	uint32_t tid = process->leader_exit_ns ? process->tid : process->pid;

	owner->is_busy = true;
	owner->used_ns = MAX(owner->used_ns, time_ns);
	page_cache_begin(&owner->pages, process_is_alive(process) ? tid : 0, time_ns);
}

void registry_leave(struct runtime_process *owner)
{
	measure(owner);
	keep_to_budget(owner->runtimes);
	owner->runtimes->next_due_ns = MIN(owner->runtimes->next_due_ns, due_ns(owner));
	owner->is_busy = false;
}

struct process *runtimes_take_due(struct runtimes *runtimes, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;
	if (now_ns < runtimes->next_due_ns)
		return NULL;

	TABLE_FOREACH(struct runtime_process *, owner, &runtimes->processes) {
		if (due_ns(*owner) <= now_ns) {
			(*owner)->is_tick_taken = true;
			return (*owner)->process;
		}
		next_ns = MIN(next_ns, due_ns(*owner));
	}
	runtimes->next_due_ns = next_ns;
	return NULL;
}

uint64_t runtimes_next_due_ns(const struct runtimes *runtimes)
{
	return runtimes->next_due_ns;
}

void runtimes_tick(struct runtimes *runtimes, struct process *process)
{
	struct runtime_process *owner = registry_find(runtimes, process);
	uint64_t now_ns = clock_monotonic_ns();
	if (!owner)
		return;

	registry_enter(owner, now_ns);
	for (EACH_INSTANCE(instance, owner)) {
		if (instance->tick_ns && instance->tick_ns <= now_ns) {
			instance->tick_ns = 0;
			instance_ops(instance)->tick(instance);
		}
	}
	owner->is_tick_taken = false;
	registry_leave(owner);
}

void registry_report(struct runtimes *runtimes, const char *text)
{
	struct problem report;
	problem_set(&report, 0, "%s", text);
	text_make_printable(report.text);

	size_t count = intern_count(&runtimes->reports);
	if (count < MAX_REPORTS && intern_string(&runtimes->reports, report.text) &&
	    intern_count(&runtimes->reports) > count)
		runtimes->options.note(report.text, runtimes->options.context);
}

void runtime_report(struct runtime_instance *instance, const char *text)
{
	registry_report(instance->owner->runtimes, text);
}

struct runtime_advice runtimes_advise(struct runtimes *runtimes, struct process *process)
{
	const struct runtime_process *owner = process ? registry_find(runtimes, process) : NULL;
	struct runtime_advice advice = { .runtime = "JIT code" };

	for (EACH_RUNTIME(id)) {
		const struct runtime_ops *ops = registry_ops(runtimes, id);
		const struct runtime_instance *instance = owner ? owner->instances[id] : NULL;
		struct runtime_instance unattached = { .id = id, .process = process, .options = &runtimes->options };

		if (ops->advise && (instance || ops->follows_jit_code) && ops->advise(instance ?: &unattached, &advice))
			break;
	}
	return advice;
}
