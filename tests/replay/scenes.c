/* The whole pipeline, fed with records whose times and weights are exact. The stacks are real ones of this program. */
#include <string.h>
#include <ucontext.h>

#include "base/clock.h"
#include "base/units.h"
#include "helper/keeper.h"
#include "player.h"
#include "target/maps.h"
#include "unit.h"

#define START_NS (1000 * NS_PER_SECOND)
#define PATIENCE_NS (60 * NS_PER_SECOND)
#define AT_MS(ms) (START_NS + (ms)*NS_PER_MS)
#define COPY_BYTES (15 * KIB)
#define SHOP 10000001
#define MILL 10000002

struct sent {
	struct stack_record record;
	uint8_t stack[COPY_BYTES];
};

static struct sent in_baking, in_selling;
static struct maps_listing own_maps;
static uint64_t stack_top;
static uint64_t window_start_ns;
static uint8_t window_slot;

static __attribute__((noinline, no_sanitize("address"))) void capture(struct sent *sent)
{
	struct stack_record *record = &sent->record;
	ucontext_t context;

	getcontext(&context);
#ifdef __aarch64__
	memcpy(record->registers, context.uc_mcontext.regs, (REGISTER_IP + 1) * sizeof(uint64_t));
#else
	/* In the order of struct pt_regs. */
	static const int saved[] = { REG_R15, REG_R14, REG_R13, REG_R12, REG_RBP, REG_RBX };
	for (size_t i = 0; i < LENGTH(saved); i++)
		record->registers[i] = context.uc_mcontext.gregs[saved[i]];
	record->registers[REGISTER_IP] = context.uc_mcontext.gregs[REG_RIP];
	record->registers[REGISTER_SP] = context.uc_mcontext.gregs[REG_RSP];
#endif
	record->stack_address = record->registers[REGISTER_SP];
	record->live_stack_bytes = record->stack_bytes = MIN(stack_top - record->stack_address, COPY_BYTES);
	record->flags = STACK_COPIED;
	for (size_t i = 0; i < record->stack_bytes; i++)
		sent->stack[i] = ((volatile uint8_t *)record->stack_address)[i];
}

static __attribute__((noinline)) void bake(void)
{
	capture(&in_baking);
	__asm__ volatile("");
}

static __attribute__((noinline)) void sell(void)
{
	capture(&in_selling);
	__asm__ volatile("");
}

/* This program starts as that PID; from another file, if one is given. */
static void start_process(uint32_t pid, uint64_t time_ns, const char *program)
{
	player_add_change(&(struct change){ .type = CHANGE_EXEC, .pid = pid, .tid = pid, .time_ns = time_ns });
	ARRAY_FOREACH(mapping, own_maps.mappings) {
		struct change change = { CHANGE_MAP,
					 pid,
					 pid,
					 0,
					 time_ns,
					 mapping->start,
					 mapping->end - mapping->start,
					 mapping->offset,
					 mapping->file,
					 mapping->path };
		if (program && mapping->is_program) {
			change.name = program;
			change.file.inode++;
		}
		player_add_change(&change);
	}
}

static void begin(char *kind)
{
	player_start((char *[]){ "ebprofd", kind, "--no-running", "-o", "unused", NULL }, 1, START_NS);
	window_start_ns = START_NS;
	window_slot = 0;
	start_process(SHOP, START_NS, NULL);
}

static int end(UNUSED void **state)
{
	player_stop();
	return 0;
}

static struct sent *prepare(const struct sent *model, uint32_t pid, enum stack_source source, uint64_t time_ns)
{
	static struct sent sent;

	sent = *model;
	sent.record.origin = (struct origin){ .pid = pid, .tid = pid, .source = source, .has_user_stack = true };
	strcpy(sent.record.origin.process_name, pid == SHOP ? "shop" : "mill");
	sent.record.time_ns = time_ns;
	sent.record.window_start_ns = window_start_ns;
	sent.record.window_slot = window_slot;
	return &sent;
}

static void send_samples(const struct sent *model, uint32_t pid, uint64_t time_ns, unsigned count)
{
	struct sent *sent = prepare(model, pid, SOURCE_CPU, time_ns);

	sent->record.weight = 1;
	for (unsigned i = 0; i < count; i++)
		player_add_record(sent, stack_record_bytes(&sent->record));
}

/* Of a wait that began before the last cut. */
static void send_resume(const struct sent *model, uint64_t from_ns, uint64_t wake_ns, uint64_t to_ns)
{
	struct sent *sent = prepare(model, SHOP, SOURCE_WAIT, to_ns);

	sent->record.flags |= STACK_SPANS_CUT;
	sent->record.origin.state = STATE_SLEEPING;
	sent->record.wait_start_ns = from_ns;
	sent->record.wake_ns = wake_ns;
	player_add_record(sent, stack_record_bytes(&sent->record));
}

/* With a model, SHOP has been asleep since `from_ns`, and its memory shows that stack when it is read. */
static void cut(uint64_t end_ns, const struct sent *model, uint64_t from_ns)
{
	struct map_dump dump = { .start_ns = window_start_ns, .end_ns = end_ns, .slot = window_slot };

	if (model) {
		struct stack_record *record = &prepare(model, SHOP, SOURCE_LISTED, end_ns + NS_PER_US)->record;
		player_answer_memory(SHOP, record->stack_address, model->stack, record->stack_bytes);
		record->flags = STACK_SPANS_CUT;
		record->stack_bytes = 0;
		record->origin.state = STATE_SLEEPING;
		record->wait_start_ns = from_ns;
		dump.records = (uint8_t *)record;
		dump.record_bytes = sizeof(*record);
	}
	player_set_time(end_ns + NS_PER_MS);
	player_cut(&dump);
}

static void open_next_window(uint64_t start_ns)
{
	window_start_ns = start_ns;
	window_slot = !window_slot;
}

static struct window next_window(void)
{
	struct window window;

	assert_true(player_await_window(PATIENCE_NS, &window));
	return window;
}

static bool has_frame(const struct profile *profile, uint32_t id, const char *name)
{
	struct stack stack = profile_stack(profile, id);

	for (size_t i = 0; i < stack.depth; i++)
		if (strcmp(profile_frame(profile, stack.frames[i]).name, name) == 0)
			return true;
	return false;
}

/* Of that process's stacks that have both frames. */
static uint64_t weight_of(const struct profile *profile, const char *process, const char *one, const char *other)
{
	uint64_t weight = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		const struct sample *sample = &profile_samples(profile)[i];
		if (strcmp(profile_label(profile, sample->labels, "process") ?: "", process) == 0 &&
		    has_frame(profile, sample->stack, one) && has_frame(profile, sample->stack, other))
			weight += sample->weight;
	}
	return weight;
}

TEST(each_sample_is_in_its_own_window_under_its_own_stack)
{
	uint64_t seed = 7, baked[2] = { 0 }, sold[2] = { 0 };

	begin("--cpu");
	/* Records of the second window come before the first is cut, as they do from the kernel. */
	for (int window = 0; window < 2; window++) {
		if (window)
			open_next_window(AT_MS(1000));
		for (unsigned i = 0; i < 1000; i++) {
			bool bakes = next_random(&seed) % 3;
			send_samples(bakes ? &in_baking : &in_selling, SHOP, AT_MS(1000 * window + i), 1);
			(bakes ? baked : sold)[window]++;
		}
	}
	open_next_window(START_NS);
	for (int window = 0; window < 2; window++) {
		cut(AT_MS(1000 * (window + 1)), NULL, 0);
		open_next_window(AT_MS(1000));

		CLEANUP(window_release) struct window done = next_window();
		assert_int_equal(weight_of(done.profiles[KIND_CPU], "shop", "_start", "bake"), baked[window]);
		assert_int_equal(weight_of(done.profiles[KIND_CPU], "shop", "_start", "sell"), sold[window]);
		assert_int_equal(profile_total(done.profiles[KIND_CPU]), 1000);
	}
}

TEST(a_wait_over_two_cuts_is_shared_out_to_the_microsecond)
{
	static const uint64_t asleep_us[] = { 700000, 1000000, 250000 };

	begin("--offcpu");
	for (int window = 0; window < 3; window++) {
		if (window == 2)
			send_resume(&in_baking, AT_MS(300), AT_MS(2250), AT_MS(2253));
		cut(AT_MS(1000 * (window + 1)), window < 2 ? &in_baking : NULL, AT_MS(300));
		open_next_window(AT_MS(1000 * (window + 1)));

		CLEANUP(window_release) struct window done = next_window();
		const struct profile *waits = done.profiles[KIND_OFFCPU];
		assert_int_equal(weight_of(waits, "shop", "bake", "[sleeping]"), asleep_us[window]);
		assert_int_equal(weight_of(waits, "shop", "bake", "[runnable]"), window == 2 ? 3000 : 0);
		assert_int_equal(profile_total(waits), asleep_us[window] + (window == 2 ? 3000 : 0));
	}
}

TEST(a_sleeper_that_woke_before_it_was_read_keeps_the_stack_that_it_slept_in)
{
	begin("--offcpu");
	player_hold();
	open_next_window(AT_MS(1000));
	send_resume(&in_baking, AT_MS(300), AT_MS(1000) + 100 * NS_PER_US, AT_MS(1000) + 100 * NS_PER_US);
	open_next_window(START_NS);
	cut(AT_MS(1000), &in_selling, AT_MS(300));

	CLEANUP(window_release) struct window done = next_window();
	assert_int_equal(weight_of(done.profiles[KIND_OFFCPU], "shop", "bake", "[sleeping]"), 700000);
	assert_int_equal(profile_total(done.profiles[KIND_OFFCPU]), 700000);
}

TEST(a_sample_is_read_against_the_program_that_its_pid_ran_then)
{
	begin("--cpu");
	start_process(SHOP, AT_MS(500), "/gone");
	send_samples(&in_baking, SHOP, AT_MS(499), 3);
	send_samples(&in_baking, SHOP, AT_MS(501), 5);
	cut(AT_MS(1000), NULL, 0);

	CLEANUP(window_release) struct window done = next_window();
	assert_int_equal(weight_of(done.profiles[KIND_CPU], "shop", "_start", "bake"), 3);
	assert_int_equal(weight_of(done.profiles[KIND_CPU], "shop", "[truncated]", "[truncated]"), 5);
}

static bool has_note(const struct window *window, const char *words)
{
	const struct intern *notes = &window->metadata->notes.texts;

	for (uint32_t id = 0; id < intern_count(notes); id++)
		if (strstr(intern_get(notes, id), words))
			return true;
	return false;
}

TEST(a_process_that_blocks_for_good_is_marked_and_delays_the_window_by_under_two_seconds)
{
	CLEANUP(window_release) struct window done = { 0 };

	begin("--cpu");
	/* The healthy process's files are read first, so that its work never waits while the clock is moved. */
	send_samples(&in_baking, SHOP, START_NS, 1);
	cut(AT_MS(1), NULL, 0);
	open_next_window(AT_MS(1));
	done = next_window();
	window_release(&done);

	player_block_file("/stuck");
	start_process(MILL, AT_MS(1), "/stuck");
	for (unsigned i = 0; i < 100; i++) {
		send_samples(&in_selling, MILL, AT_MS(2 + i), 1);
		send_samples(&in_baking, SHOP, AT_MS(2 + i), 2);
	}
	cut(AT_MS(1000), NULL, 0);
	player_await_blocked();
	player_await_idle();
	assert_false(player_await_window(0, &done));
	player_spend_blocked(1500 * NS_PER_MS);
	done = next_window();
	assert_int_equal(weight_of(done.profiles[KIND_CPU], "shop", "_start", "bake"), 200);
	assert_int_equal(weight_of(done.profiles[KIND_CPU], "mill", "[truncated]", "[truncated]"), 100);
	assert_true(has_note(&done, "took too long"));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(each_sample_is_in_its_own_window_under_its_own_stack, end),
		cmocka_unit_test_teardown(a_wait_over_two_cuts_is_shared_out_to_the_microsecond, end),
		cmocka_unit_test_teardown(a_sleeper_that_woke_before_it_was_read_keeps_the_stack_that_it_slept_in, end),
		cmocka_unit_test_teardown(a_sample_is_read_against_the_program_that_its_pid_ran_then, end),
		cmocka_unit_test_teardown(
			a_process_that_blocks_for_good_is_marked_and_delays_the_window_by_under_two_seconds, end),
	};

	helper_run_if_asked(argc, argv);
	stack_top = (uint64_t)argv;
	bake();
	sell();
	if (maps_read_blocking(getpid(), SIZE_MAX, &own_maps))
		return EXIT_FAILURE;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
