/* The registry, with a made-up JIT in the first row of the table and nothing in the others. */
#include <string.h>

#include "base/clock.h"
#include "runtime/runtime.h"
#include "unit.h"

#define MADE_UP (RUNTIME_NONE + 1)
#define HELD_BYTES (12 * MIB)
#define NAMELESS_ADDRESS 7

static struct runtimes *runtimes;
static struct unwind_result native;
static struct mapping anonymous = { .path = "" };
static struct process processes[4];

static struct {
	unsigned published, named, notes, ticks, detached;
	uint64_t poll_cost_ns;
	struct process_config config;
	bool is_shed[LENGTH(processes)];
} seen;

static int attach(struct runtime_instance *instance, UNUSED const void *file, UNUSED uint64_t bias)
{
	runtime_publish(instance, 0, "settings", sizeof("settings"));
	runtime_report(instance, "too old");
	instance->tick_ns = instance->process->serial;
	return 0;
}

static void detach(UNUSED struct runtime_instance *instance)
{
	seen.detached++;
}

static int splice_frames(struct runtime_instance *instance, UNUSED const struct runtime_sample *sample,
			 const struct runtime_stack *stack, struct runtime_stack *ret)
{
	ARRAY_FOREACH(frame, stack->frames) {
		struct runtime_key key = { { frame->native->address } };
		if (runtime_stack_add_key(ret, instance, frame->native, &key, NULL))
			assert_int_equal(runtime_stack_add_copy(ret, frame), 0);
	}
	return 1;
}

static void name(UNUSED struct runtime_instance *instance, const struct runtime_key *key, UNUSED const void *context,
		 struct runtime_namer *namer)
{
	seen.named++;
	if (key->words[0] == NAMELESS_ADDRESS)
		return;
	runtime_namer_add(namer, "inner", "a.x", 3);
	runtime_namer_add(namer, "outer", NULL, 0);
}

static void tick(struct runtime_instance *instance)
{
	seen.ticks++;
	if (seen.poll_cost_ns)
		runtime_plan_poll(instance, 1, seen.poll_cost_ns);
}

static size_t bytes(const struct runtime_instance *instance)
{
	return seen.is_shed[instance->process - processes] ? 0 : HELD_BYTES;
}

static void shed(struct runtime_instance *instance)
{
	seen.is_shed[instance->process - processes] = true;
}

static void publish(UNUSED uint32_t pid, const struct process_config *config, UNUSED void *context)
{
	seen.published++;
	seen.config = *config;
}

static void note(UNUSED const char *text, UNUSED void *context)
{
	seen.notes++;
}

static struct runtime_sample sample_at(size_t process, uint64_t address)
{
	native.count = 1;
	native.end = UNWIND_END_ROOT;
	native.frames[0] = (struct unwind_frame){ address, .code = { UNWIND_CODE_JIT, .mapping = &anonymous } };
	return (struct runtime_sample){ &processes[process], .time_ns = clock_monotonic_ns(), .native = &native };
}

static struct runtime_stack stack_at(size_t process, uint64_t address)
{
	struct runtime_sample sample = sample_at(process, address);
	struct runtime_stack stack;

	assert_int_equal(runtimes_see_stack(runtimes, &sample, &stack), 0);
	return stack;
}

TEST(one_key_gives_its_inlined_frames_and_is_named_once)
{
	CLEANUP(runtime_stack_release) UNUSED struct runtime_stack first = stack_at(0, 1);
	CLEANUP(runtime_stack_release) struct runtime_stack again = stack_at(0, 1);
	assert_int_equal(seen.named, 1);

	/* The names outlive the cache for whoever holds them. */
	runtimes_shed(runtimes);
	const struct runtime_names *names = again.frames.items[0].names;
	assert_int_equal(names->count, 2);
	assert_string_equal(names->frames[0].name, "outer");
	assert_int_equal(names->frames[0].type, FRAME_JIT);
	assert_string_equal(names->frames[1].name, "inner");
	assert_string_equal(names->frames[1].file, "a.x");
	assert_int_equal(names->frames[1].line, 3);
	assert_int_equal(names->frames[1].type, FRAME_INLINED);

	CLEANUP(runtime_stack_release) UNUSED struct runtime_stack of_another = stack_at(1, 1);
	CLEANUP(runtime_stack_release) struct runtime_stack nameless = stack_at(1, NAMELESS_ADDRESS);
	assert_int_equal(seen.named, 3);
	assert_true(runtime_frame_is_native(&nameless.frames.items[0]));
}

static void see_stack(size_t process, uint64_t address)
{
	CLEANUP(runtime_stack_release) UNUSED struct runtime_stack stack = stack_at(process, address);
}

TEST(a_name_is_kept_for_as_long_as_it_is_used)
{
	see_stack(0, 1);
	size_t one_name_bytes = runtimes_bytes(runtimes);
	see_stack(0, 2);
	for (int round = 0; round < 3; round++) {
		runtimes_age(runtimes);
		see_stack(0, 1);
	}
	runtimes_age(runtimes);
	assert_int_equal(seen.named, 2);
	assert_int_equal(runtimes_bytes(runtimes), one_name_bytes);

	see_stack(0, 2);
	assert_int_equal(seen.named, 3);
}

TEST(settings_that_bpf_has_lost_are_published_again)
{
	struct runtime_sample old = sample_at(0, 1);
	runtimes_see_mapping(runtimes, &processes[0], &anonymous);
	assert_int_equal(seen.published, 1);
	runtimes_tune_capture(runtimes, &old, 0);
	assert_int_equal(seen.published, 1);

	struct runtime_sample sample = sample_at(0, 1);
	sample.runtime = MADE_UP;
	native.end = UNWIND_END_PAST_COPY;
	runtimes_tune_capture(runtimes, &sample, 0);
	assert_int_equal(seen.published, 2);

	sample.time_ns = clock_monotonic_ns() + 1;
	runtimes_tune_capture(runtimes, &sample, NEEDS_MORE_STACK);
	assert_int_equal(seen.published, 2);
	runtimes_tune_capture(runtimes, &sample, 0);
	assert_int_equal(seen.published, 3);

	sample = sample_at(0, 1);
	sample.time_ns++;
	runtimes_tune_capture(runtimes, &sample, NEEDS_MORE_STACK);
	assert_int_equal(seen.published, 4);
	assert_int_equal(seen.config.runtime, MADE_UP);
	assert_int_equal(seen.config.needs, NEEDS_MORE_STACK);
	assert_string_equal((const char *)seen.config.data, "settings");
}

TEST(a_process_without_a_runtime_is_not_needed)
{
	struct mapping library = { .path = "/lib/libc.so.6" };

	assert_false(runtimes_need_mapping(runtimes, &library));
	runtimes_see_mapping(runtimes, &processes[0], &anonymous);
	assert_true(runtimes_need_process(runtimes, &processes[0]));
	assert_false(runtimes_need_process(runtimes, &processes[1]));
	assert_true(runtimes_need_stack(runtimes, &processes[1], sample_at(1, 1).native));

	runtimes_forget(runtimes, &processes[0]);
	assert_int_equal(seen.detached, 1);
	assert_false(runtimes_need_process(runtimes, &processes[0]));
}

TEST(past_the_budget_the_process_unused_for_longest_is_shed)
{
	for (size_t i = 0; i < 3; i++)
		runtimes_see_mapping(runtimes, &processes[i], &anonymous);
	assert_true(seen.is_shed[0] && !seen.is_shed[1] && !seen.is_shed[2]);
	assert_int_equal(runtimes_bytes(runtimes), 2 * HELD_BYTES);
	assert_int_equal(seen.notes, 1);
}

TEST(periodic_work_is_handed_out_once_for_each_process)
{
	runtimes_see_mapping(runtimes, &processes[1], &anonymous);
	runtimes_see_mapping(runtimes, &processes[3], &anonymous);
	assert_null(runtimes_take_due(runtimes, 1));
	assert_ptr_equal(runtimes_take_due(runtimes, 2), &processes[1]);
	assert_null(runtimes_take_due(runtimes, 2));
	assert_int_equal(runtimes_next_due_ns(runtimes), processes[3].serial);

	runtimes_tick(runtimes, &processes[1]);
	assert_int_equal(seen.ticks, 1);
	assert_null(runtimes_take_due(runtimes, 2));
}

TEST(polls_that_must_pause_for_long_are_reported)
{
	runtimes_see_mapping(runtimes, &processes[0], &anonymous);
	unsigned notes_before = seen.notes;

	seen.poll_cost_ns = 100 * NS_PER_MS;
	runtimes_tick(runtimes, &processes[0]);
	assert_int_equal(seen.notes, notes_before);
	runtimes_tick(runtimes, &processes[0]);
	assert_int_equal(seen.notes, notes_before + 1);
}

static int set_up(UNUSED void **state)
{
	static const struct runtime_ops nothing;
	static const struct runtime_ops made_up = { .follows_jit_code = true,
						    .attach = attach,
						    .detach = detach,
						    .splice = splice_frames,
						    .name = name,
						    .tick = tick,
						    .bytes = bytes,
						    .shed = shed };
	static const struct runtime_ops *table[RUNTIME_COUNT];

	memset(&seen, 0, sizeof(seen));
	for (size_t id = 0; id < RUNTIME_COUNT; id++)
		table[id] = id == MADE_UP ? &made_up : &nothing;
	for (size_t i = 0; i < LENGTH(processes); i++)
		processes[i] = (struct process){ .serial = i + 1, .pid = i + 1, .until_ns = FOREVER };
	return runtimes_new(
		&(struct runtimes_options){ .lines = true, .publish = publish, .note = note, .table = table },
		&runtimes);
}

static int tear_down(UNUSED void **state)
{
	runtimes_free(runtimes);
	return 0;
}

#define WITH_REGISTRY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_REGISTRY(one_key_gives_its_inlined_frames_and_is_named_once),
		WITH_REGISTRY(a_name_is_kept_for_as_long_as_it_is_used),
		WITH_REGISTRY(settings_that_bpf_has_lost_are_published_again),
		WITH_REGISTRY(a_process_without_a_runtime_is_not_needed),
		WITH_REGISTRY(past_the_budget_the_process_unused_for_longest_is_shed),
		WITH_REGISTRY(periodic_work_is_handed_out_once_for_each_process),
		WITH_REGISTRY(polls_that_must_pause_for_long_are_reported),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
