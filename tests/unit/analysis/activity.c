#include "analysis/activity/activity.h"

#include <string.h>

#include "base/clock.h"
#include "profile/labels.h"
#include "unit.h"

#define WINDOW_MS 10000
#define US_PER_MS 1000
#define MAX_DEPTH 16

/* The time that each of some threads spent in one stack. A row without a reason is time on a CPU. */
struct row {
	const char *stack;
	uint64_t ms;
	uint64_t waits;
	const char *reason;
	const char *socket;
	const char *expected;
	unsigned first_tid;
	unsigned threads;
};

static uint32_t add_stack(struct profile *profile, const char *text)
{
	uint32_t frames[MAX_DEPTH], stack;
	size_t depth = 0;

	for (size_t length; *text; text += length + (text[length] == ';')) {
		length = strcspn(text, ";");
		assert_int_equal(profile_add_folded_frame(profile, text, length, &frames[depth++]), 0);
	}
	assert_int_equal(profile_add_stack(profile, frames, depth, &stack), 0);
	return stack;
}

static void add_row(struct profile *profile, const struct row *row)
{
	for (unsigned thread = 0; thread < row->threads; thread++) {
		char tid[sizeof("4294967295")];
		snprintf(tid, sizeof(tid), "%u", row->first_tid + thread);

		const struct label labels[] = {
			{ "process", "shop" },
			{ "pid", "1" },
			{ "tid", tid },
			{ "state", row->reason ? "sleeping" : "running" },
			{ "reason", row->reason },
			{ "socket", row->socket },
			{ "expected", row->expected },
		};
		struct sample sample = { .stack = add_stack(profile, row->stack),
					 .weight = row->ms * US_PER_MS,
					 .waits = row->waits,
					 .longest_us =
						 row->reason ? row->ms * US_PER_MS / MAX(row->waits, (uint64_t)1) : 0 };
		assert_int_equal(profile_add_labels(profile, labels, LENGTH(labels), &sample.labels), 0);
		assert_int_equal(profile_add_sample(profile, &sample), 0);
	}
}

/* The rows end with an empty one. */
static void assert_window(enum kind kind, struct activity_memory *memory, const struct row *rows)
{
	struct description description = { .kind = kind,
					   .unit = UNIT_MICROSECONDS,
					   .duration_ns = WINDOW_MS * NS_PER_MS };
	CLEANUP(profile_free) struct profile *profile = NULL;
	struct profile *profiles[KIND_COUNT] = { 0 };

	assert_int_equal(profile_new(&description, &profile), 0);
	for (const struct row *row = rows; row->stack; row++)
		add_row(profile, row);
	profiles[kind] = profile;
	assert_int_equal(activity_label(profiles, NULL, memory), 0);

	for (size_t i = 0; i < profile_sample_count(profile); i++) {
		uint32_t labels = profile_samples(profile)[i].labels;
		const char *expected = profile_label(profile, labels, "expected") ?: "running";
		if (strcmp(profile_label(profile, labels, "activity"), expected) != 0)
			fail_msg("row %u is not %s, by the rule %s", profile_samples(profile)[i].stack, expected,
				 profile_label(profile, labels, "evidence"));
	}
}

#define WINDOW(memory, ...) assert_window(KIND_WALL, memory, (const struct row[]){ __VA_ARGS__, { 0 } })
#define GOROUTINES(...) assert_window(KIND_GOROUTINES, NULL, (const struct row[]){ __VA_ARGS__, { 0 } })

static void the_wait_beside_the_work_is_the_stall_whichever_is_longer(UNUSED void **state)
{
	for (uint64_t idle_ms = 500; idle_ms < 9000; idle_ms += 2000)
		WINDOW(NULL, { "main;a;b;pthread_cond_wait", idle_ms, 100, "event", NULL, "idle", 1, 4 },
		       { "main;a;c;d", 500, .first_tid = 1, .threads = 4 },
		       { "main;a;c;e;pthread_cond_wait", 9500 - idle_ms, 100, "event", NULL, "stalled", 1, 4 },
		       { "main;a;b;pthread_cond_wait", WINDOW_MS, 0, "event", NULL, "idle", 5, 4 });
}

static void a_thread_that_hangs_in_work_is_stalled_though_it_sleeps_through_a_window(UNUSED void **state)
{
	struct activity_memory *memory;

	assert_int_equal(activity_memory_new(&memory), 0);
	WINDOW(memory, { "main;a;b;pthread_cond_wait", 9000, 100, "event", NULL, "idle", 1, 1 },
	       { "main;a;c;d", 1000, .first_tid = 1, .threads = 1 });
	WINDOW(memory, { "main;a;c;e;pthread_cond_wait", WINDOW_MS, 0, "event", NULL, "stalled", 1, 1 },
	       { "main;f;pthread_cond_wait", WINDOW_MS, 0, "event", NULL, "idle", 2, 1 });
	activity_memory_free(memory);
}

static void a_client_that_greets_and_then_says_nothing_leaves_its_server_idle(UNUSED void **state)
{
	struct activity_memory *memory;

	assert_int_equal(activity_memory_new(&memory), 0);
	WINDOW(memory, { "main;a;c;d;epoll_wait", 20, 1, "network", "accepted", "idle", 1, 6 },
	       { "main;a;b;e;c;d;epoll_wait", 9000, 1, "event", NULL, "idle", 1, 6 });
	WINDOW(memory, { "main;a;b;e;c;d;epoll_wait", WINDOW_MS, 0, "event", NULL, "idle", 1, 6 });
	activity_memory_free(memory);
}

static void a_handler_that_hangs_after_its_request_was_read_is_stalled(UNUSED void **state)
{
	WINDOW(NULL, { "main;a;c;d;epoll_wait", 20, 1, "network", "accepted", "idle", 1, 6 },
	       { "main;a;b;e;d;epoll_wait", 9000, 1, "event", NULL, "stalled", 1, 6 });
}

static void a_reply_is_a_stall_and_a_request_is_not(UNUSED void **state)
{
	WINDOW(NULL, { "main;a;recv", 2000, 100, "network", "accepted", "idle", 1, 1 },
	       { "main;a;b;recv", 8000, 100, "network", "dialled", "stalled", 1, 1 },
	       { "main;c;accept", WINDOW_MS, 1, "network", "listening", "idle", 2, 1 });
}

static void a_thread_with_a_short_stack_gains_nothing_from_a_sleeper_that_looks_the_same(UNUSED void **state)
{
	WINDOW(NULL, { "[truncated];a;pthread_cond_wait", WINDOW_MS, 0, "event", NULL, "idle", 1, 1 },
	       { "[truncated];a;pthread_cond_wait", WINDOW_MS, 100, "event", NULL, "stalled", 2, 1 });
}

static void a_loop_takes_its_work_from_an_event_and_not_from_a_lock(UNUSED void **state)
{
	WINDOW(NULL, { "main;a;do_futex_[k]", 1000, 100, "lock", NULL, "stalled", 1, 6 },
	       { "main;a;b;do_futex_[k]", 8000, 100, "event", NULL, "idle", 1, 6 },
	       { "main;a;nanosleep", 400, 100, "timer", NULL, "stalled", 1, 6 });
}

static void a_pool_that_spins_for_work_is_idle_though_it_waits_for_a_cpu(UNUSED void **state)
{
	WINDOW(NULL, { "main;gomp_thread_start;sched_yield", 5000, 100, "cpu", NULL, "idle", 1, 2 },
	       { "main;gomp_thread_start;do_futex_[k]", 1000, 100, "cpu", NULL, "stalled", 1, 2 },
	       { "main;gomp_thread_start;a;sched_yield", 4000, 100, "cpu", NULL, "stalled", 1, 2 });
}

#define GRPC "google.golang.org/grpc"

static void a_call_through_grpc_is_stalled_and_the_loops_of_its_connection_are_idle(UNUSED void **state)
{
	GOROUTINES({ "main.run;" GRPC ".(*ClientConn).Invoke;" GRPC ".invoke;runtime.selectgo;[select]", 9000, 100,
		     "event", NULL, "stalled", 1, 1 },
		   { GRPC "/internal/transport.(*loopyWriter).run;" GRPC
			  "/internal/transport.(*controlBuffer).get;[select]",
		     9000, 100, "event", NULL, "idle", 1, 1 },
		   { GRPC "/internal/transport.(*http2Client).reader;golang.org/x/net/http2.readFrameHeader;[IO wait]",
		     9000, 100, "network", "dialled", "idle", 1, 1 });
}

static void the_wrapper_of_a_method_value_is_no_call_of_the_programs(UNUSED void **state)
{
	GOROUTINES({ "main.(*shop).purge-fm;main.(*shop).purge;[select]", 9000, 100, "event", NULL, "idle", 1, 1 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_wait_beside_the_work_is_the_stall_whichever_is_longer),
		cmocka_unit_test(a_thread_that_hangs_in_work_is_stalled_though_it_sleeps_through_a_window),
		cmocka_unit_test(a_client_that_greets_and_then_says_nothing_leaves_its_server_idle),
		cmocka_unit_test(a_handler_that_hangs_after_its_request_was_read_is_stalled),
		cmocka_unit_test(a_reply_is_a_stall_and_a_request_is_not),
		cmocka_unit_test(a_thread_with_a_short_stack_gains_nothing_from_a_sleeper_that_looks_the_same),
		cmocka_unit_test(a_loop_takes_its_work_from_an_event_and_not_from_a_lock),
		cmocka_unit_test(a_pool_that_spins_for_work_is_idle_though_it_waits_for_a_cpu),
		cmocka_unit_test(a_call_through_grpc_is_stalled_and_the_loops_of_its_connection_are_idle),
		cmocka_unit_test(the_wrapper_of_a_method_value_is_no_call_of_the_programs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
