#include "player.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/reserve.h"
#include "export/describe.h"
#include "kernel/load.h"
#include "pipeline/pipeline.h"
#include "stand_ins.h"

STAND_IN(clock_monotonic_ns);
STAND_IN(clock_deadline);
STAND_IN(programs_add_target);
STAND_IN(programs_read_tally);

static atomic_uint_fast64_t fake_time_ns;
static struct options *options;
static struct plan plan;
static struct programs programs;
static struct keeper *keeper;
static struct pipeline *pipeline;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_window = PTHREAD_COND_INITIALIZER;
static ARRAY(struct window) windows;

uint64_t __wrap_clock_monotonic_ns(void)
{
	return fake_time_ns ?: __real_clock_monotonic_ns();
}

struct timespec __wrap_clock_deadline(uint64_t monotonic_ns)
{
	uint64_t now_ns = __wrap_clock_monotonic_ns();

	return __real_clock_deadline(__real_clock_monotonic_ns() + monotonic_ns - MIN(monotonic_ns, now_ns));
}

int __wrap_programs_add_target(UNUSED struct programs *unloaded, UNUSED uint64_t id)
{
	return 0;
}

int __wrap_programs_read_tally(UNUSED struct programs *unloaded, struct tally *ret)
{
	memset(ret, 0, sizeof(*ret));
	return 0;
}

void player_set_time(uint64_t time_ns)
{
	fake_time_ns = time_ns;
	player_announce();
}

void player_set_wall_offset(int64_t offset_ns)
{
	programs_controls(&programs)->wall_offset_ns = offset_ns;
}

static void keep_window(struct window *window, UNUSED void *context)
{
	pthread_mutex_lock(&lock);
	need(!ARRAY_PUSH(windows, TAKE_OR(*window, (struct window){ .metadata = NULL })));
	pthread_cond_signal(&has_window);
	pthread_mutex_unlock(&lock);
}

static int start(char *const *arguments, unsigned cpu_count, struct problem *problem)
{
	const struct features features = {
		.cpu_count = cpu_count,
		.has_resume_hook[RESUME_TRACEPOINT] = true,
		.has_sched_info = true,
		.has_contention_hooks = true,
	};
	int count = 0;

	while (arguments[count])
		count++;
	int err = options_parse(count, arguments, problem, &options) ?: plan_make(options, &features, &plan, problem);
	if (err)
		return err;

	/* Opened and never loaded: the controls are plain memory, and every call on a map fails. */
	programs = (struct programs){ .plan = plan.programs, .skeleton = load_open_skeleton(true, NULL) };
	need(programs.skeleton && !keeper_new(&keeper));
	player_set_wall_offset(PLAYER_WALL_OFFSET_NS);
	programs_start(&programs, clock_monotonic_ns());
	fake_feed_start(plan.max_queued_bytes);

	const struct pipeline_parts parts = {
		.options = options, .plan = &plan, .programs = &programs, .keeper = keeper, .deliver = keep_window
	};
	return pipeline_new(&parts, &pipeline, problem);
}

void player_start(char *const *arguments, unsigned cpu_count, uint64_t time_ns)
{
	struct problem problem;

	libbpf_set_print(NULL);
	reserve_fill();
	fake_time_ns = time_ns;
	if (start(arguments, cpu_count, &problem)) {
		log_error("%s", problem.text);
		exit(EXIT_FAILURE);
	}
}

void player_stop(void)
{
	player_block_file(NULL);
	while (pipeline_status(pipeline).waiting_windows)
		usleep(NS_PER_MS / NS_PER_US);
	pipeline_free(TAKE(pipeline));
	keeper_free(TAKE(keeper));
	ebprofd_bpf__destroy(programs.skeleton);
	plan_release(&plan);
	options_free(TAKE(options));
	while (windows.count)
		window_release(&windows.items[--windows.count]);
	fake_feed_release();
	fake_targets_release();
}

size_t player_backlog_limit(void)
{
	return plan.programs.settings.ring_bytes + plan.max_queued_bytes;
}

void player_cut(const struct map_dump *dump)
{
	int64_t offset_ns = programs_controls(&programs)->wall_offset_ns;
	struct window_facts facts = { .start_ns = dump->start_ns + offset_ns, .end_ns = dump->end_ns + offset_ns };
	struct map_dump copy = *dump;
	struct metadata *metadata;

	memcpy(facts.steps, plan.least_steps, sizeof(facts.steps));
	copy.records =
		dump->record_bytes ? memcpy(malloc(dump->record_bytes), dump->records, dump->record_bytes) : NULL;
	need(!describe_window(options, &plan, &facts, &metadata));
	pipeline_close_window(pipeline, &copy, metadata);
}

bool player_await_window(uint64_t timeout_ns, struct window *ret)
{
	struct timespec deadline = clock_to_timespec(clock_read_ns(CLOCK_MONOTONIC) + timeout_ns);

	pthread_mutex_lock(&lock);
	while (!windows.count && pthread_cond_clockwait(&has_window, &lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;

	bool has_one = windows.count;
	if (has_one) {
		*ret = windows.items[0];
		memmove(windows.items, windows.items + 1, --windows.count * sizeof(*ret));
	}
	pthread_mutex_unlock(&lock);
	return has_one;
}
