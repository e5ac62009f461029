/* Go: polls the goroutines that wait, which have no thread for BPF to see.
 *
 * Each goroutine counts at the site where it was last seen, until it is looked at again. A poll looks at those that
 * have moved lately and at some of the rest, in turn, so a few busy ones are followed closely among many that sleep. */
#include <string.h>

#include "base/clock.h"
#include "runtime/go/sites.h"

#define MEAN_INTERVAL_NS (50 * NS_PER_MS)
#define LAYOUT_PATIENCE_NS (5 * NS_PER_SECOND)
#define RETRY_INTERVAL_NS (10 * NS_PER_SECOND)

/* Of more goroutines than this, only every few are followed, and each stands for those between. */
#define MAX_FOLLOWED 65536
#define MOVING_PER_POLL 256
#define OTHERS_PER_POLL 768
#define MAX_PER_JOB (MOVING_PER_POLL + OTHERS_PER_POLL)
#define MAX_JOBS (MAX_FOLLOWED / MAX_PER_JOB)
#define MAX_JOB_STACK_BYTES MIB

struct slot {
	struct go_memo memo;
	struct go_site *site;
};

struct go {
	struct go_file file;
	uint64_t bias;
	uint64_t found_ns;
	bool has_layout;
	struct go_layout layout;

	/* One for each `stride` of Go's list, which only grows, and in which a goroutine that ends is used again. */
	ARRAY(struct slot) slots;
	uint64_t stride;
	/* Those before these have been seen once, and twice. */
	size_t seen;
	size_t settled;
	size_t next_moving;
	size_t next_other;
	struct go_sites sites;
};

struct job {
	pid_t tid;
	struct go_layout layout;
	uint64_t stride;
	uint64_t spent_ns;
	/* As read by the job. Its count is 0 if that failed. */
	struct go_slice list;
	go_stack_bytes stacks;
	/* How many were chosen, and how many were read before the job ran out of room. */
	size_t count;
	size_t done;
	size_t slots[MAX_PER_JOB];
	struct go_goroutine goroutines[MAX_PER_JOB];
};

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	return go_file_read(object, problem, ret_file);
}

static int attach(struct runtime_instance *instance, const void *file, uint64_t bias)
{
	struct go *go = instance->state = calloc(1, sizeof(*go));
	if (!go)
		return -ENOMEM;

	go->file = *(const struct go_file *)file;
	go->bias = bias;
	go->stride = 1;
	go_sites_init(&go->sites);
	instance->tick_ns = go->found_ns = clock_monotonic_ns();
	return 0;
}

static void detach(struct runtime_instance *instance)
{
	struct go *go = instance->state;
	if (!go)
		return;

	go_sites_release(&go->sites);
	free(go->slots.items);
	free(go);
}

static void job_free(void *data)
{
	if (data)
		free(((struct job *)data)->stacks.items);
	free(data);
}
DEFINE_CLEANUP(struct job *, job_free)

static int run_job(void *data)
{
	struct job *job = data;
	struct direct_reader memory = direct_reader_of(job->tid);
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	size_t done = 0;

	job->stacks.count = 0;
	if (!target_read(&memory.reader, job->layout.list, &job->list, sizeof(job->list)))
		return -EFAULT;
	for (; done < job->count && job->stacks.count < MAX_JOB_STACK_BYTES; done++) {
		struct go_memo *memo = &job->goroutines[done].memo;
		if (!memo->address)
			memo->address = target_read_word(
				&memory.reader, job->list.items + job->slots[done] * job->stride * sizeof(uint64_t));
		go_goroutine_read(&memory.reader, &job->layout, &job->goroutines[done], &job->stacks);
	}
	job->done = done;
	job->spent_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return 0;
}

static void choose(const struct go *go, struct job *job, size_t slot)
{
	job->slots[job->count] = slot;
	job->goroutines[job->count++].memo = go->slots.items[slot].memo;
}

static void choose_in_turn(const struct go *go, struct job *job, bool is_moving, size_t count, size_t *next)
{
	for (size_t tried = 0; tried < go->settled && count; tried++) {
		*next = (*next + 1) % go->settled;
		if ((go->slots.items[*next].memo.liveliness > 0) == is_moving) {
			choose(go, job, *next);
			count--;
		}
	}
}

static void forget_goroutines(struct go *go)
{
	go_sites_release(&go->sites);
	go->slots.count = go->seen = go->settled = 0;
}

static int follow_list(struct go *go, uint64_t count)
{
	/* An odd stride, lest goroutines that are started in pairs all be of one sort. */
	uint64_t stride = (MIN(count, UINT32_MAX) / MAX_FOLLOWED + 1) | 1;
	size_t slots = MIN(count, UINT32_MAX) / stride;

	if (stride != go->stride || slots < go->slots.count)
		forget_goroutines(go);
	go->stride = stride;
	if (ARRAY_RESERVE(go->slots, slots - go->slots.count))
		return -ENOMEM;
	while (go->slots.count < slots)
		go->slots.items[go->slots.count++] = (struct slot){ 0 };
	return 0;
}

/* Reads the goroutines that were chosen, and moves them to their sites. If the worker gets stuck, it keeps the job. */
static int look(const struct go_unwinder *unwinder, struct job **owner)
{
	struct runtime_instance *instance = unwinder->instance;
	struct go *go = instance->state;
	struct job *job = *owner;

	job->stride = go->stride;
	int err = target_io_run(instance->options->io, &(struct target_job){ .pid = instance->process->pid,
									     .run = run_job,
									     .abandon = job_free,
									     .data = job });
	if (err == -ETIMEDOUT)
		*owner = NULL;
	if (err)
		return err;

	for (size_t i = 0; i < job->done; i++) {
		const struct go_goroutine *goroutine = &job->goroutines[i];
		struct slot *slot = &go->slots.items[job->slots[i]];

		slot->memo = goroutine->memo;
		go->seen = MAX(go->seen, job->slots[i] + 1);
		if (goroutine->finding == GO_UNCHANGED)
			continue;

		struct go_site *site = goroutine->finding == GO_WAITING
					       ? go_sites_enter(&go->sites, unwinder, goroutine, job->stacks.items)
					       : NULL;
		go_sites_leave(&go->sites, TAKE_OR(slot->site, site));
	}
	job->count = 0;
	return follow_list(go, job->list.count);
}

/* Returns the time that workers spent on it. */
static uint64_t poll_goroutines(struct runtime_instance *instance)
{
	struct go *go = instance->state;
	CLEANUP(free) struct unwind_result *result = malloc(sizeof(*result));
	CLEANUP(job_free) struct job *job = malloc(sizeof(*job));
	struct go_unwinder unwinder = { instance, &go->file, &go->layout, go->bias, result };
	if (!result || !job)
		return 0;

	memset(job, 0, offsetof(struct job, slots));
	job->tid = (pid_t)instance->process->pid;
	job->layout = go->layout;
	choose_in_turn(go, job, true, MOVING_PER_POLL, &go->next_moving);
	choose_in_turn(go, job, false, OTHERS_PER_POLL, &go->next_other);

	int err = look(&unwinder, &job);

	/* New ones count nowhere until they are seen, and a second look tells which of them move. */
	size_t seen_before = go->seen;
	for (size_t next = go->settled, left = MAX_JOBS; !err && left && next < go->slots.count; left--) {
		while (job->count < MAX_PER_JOB && next + job->count < go->slots.count)
			choose(go, job, next + job->count);
		err = look(&unwinder, &job);
		next = err ? next : MIN(next + job->done, go->seen);
		go->settled = MIN(next, seen_before);
	}
	/* What can no longer be read must not go on counting. */
	if (err == -EFAULT)
		forget_goroutines(go);
	return job ? job->spent_ns : 0;
}

static bool find_layout(struct runtime_instance *instance, uint64_t now_ns)
{
	struct go *go = instance->state;

	go->has_layout = go->has_layout || go_layout_read(instance->memory, &go->file, go->bias, &go->layout);
	if (go->has_layout || now_ns - go->found_ns < LAYOUT_PATIENCE_NS)
		return go->has_layout;

	struct problem problem;
	const struct mapping *program = process_program(instance->process);
	problem_set(&problem, 0, "%s: its goroutines cannot be found, so their waits are missing",
		    program ? program->path : "a Go program");
	runtime_report(instance, problem.text);
	return false;
}

static void tick(struct runtime_instance *instance)
{
	struct go *go = instance->state;
	uint64_t now_ns = clock_monotonic_ns(), start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct mapping *code = process_find_mapping(instance->process, go->file.code + go->bias, now_ns);
	if (!code || !process_is_alive(instance->process))
		return;

	/* This keeps the file open, for the names of goroutines that never move. */
	instance->options->open(instance->process, code, instance->options->context);
	uint64_t spent_ns = find_layout(instance, now_ns) ? poll_goroutines(instance) : 0;
	spent_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

	bool is_hopeless = !go->has_layout && now_ns - go->found_ns >= LAYOUT_PATIENCE_NS;
	runtime_plan_poll(instance, is_hopeless ? RETRY_INTERVAL_NS : MEAN_INTERVAL_NS, spent_ns);
}

static bool visit_waits(struct runtime_instance *instance, runtime_wait_visitor *visit, void *context)
{
	struct go *go = instance->state;

	if (go->seen && visit)
		go_sites_visit(&go->sites, go->stride, visit, context);
	return go->seen;
}

const struct runtime_ops go_runtime = {
	.file_bytes = sizeof(struct go_file),
	.recognize = recognize,
	.attach = attach,
	.detach = detach,
	.tick = tick,
	.visit_waits = visit_waits,
};
