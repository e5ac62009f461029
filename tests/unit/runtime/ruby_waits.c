#include "runtime/ruby/waits.h"
#include "unit.h"

#define LIBC "/lib/libc.so.6"
#define RUBY "/usr/lib/libruby-3.1.so.3.1"

/* A wait in `function` of the C library, which `module` called under two Ruby frames. */
static enum wait_reason reason_of(const char *function, const char *module, const char *method, const char *caller)
{
	const struct frame frames[] = {
		{ .name = "__futex_abstimed_wait_common", .module = LIBC },
		{ .name = function, .module = LIBC },
		{ .name = "waiter", .module = module },
		{ .name = method, .module = "", .type = FRAME_JIT },
		{ .name = caller, .module = "", .type = FRAME_JIT },
	};
	return ruby_reason_of_frames(frames, LENGTH(frames));
}

static enum wait_reason reason_in(const char *method)
{
	return reason_of("pthread_cond_wait", RUBY, method, "<main> (shop.rb)");
}

TEST(a_wait_outside_a_waiting_method_is_for_the_global_lock)
{
	assert_int_equal(reason_in("Shop#sell (shop.rb)"), REASON_GIL);
	assert_int_equal(reason_in("Shop#sleep (shop.rb)"), REASON_GIL);
	assert_int_equal(reason_in("IO#read (built-in)"), REASON_GIL);
	assert_int_equal(reason_in("Array#a_name_that_is_longer_than_any (built-in)"), REASON_GIL);
}

TEST(a_waiting_method_gives_its_own_reason)
{
	assert_int_equal(reason_in("sleep (built-in)"), REASON_TIMER);
	assert_int_equal(reason_in("Thread::Mutex#synchronize (built-in)"), REASON_LOCK);
	assert_int_equal(reason_in("Thread::Queue#pop (<internal:thread_sync>)"), REASON_EVENT);
	assert_int_equal(reason_of("pthread_cond_timedwait", RUBY, "Thread::Mutex#sleep (built-in)",
				   "Thread::ConditionVariable#wait (built-in)"),
			 REASON_EVENT);
}

TEST(other_code_s_waits_are_left_alone)
{
	assert_int_equal(reason_of("pthread_cond_wait", "/usr/lib/libgrpc.so", "call (built-in)", "<main> (shop.rb)"),
			 REASON_NONE);
	assert_int_equal(reason_of("pthread_mutex_lock", RUBY, "sell (shop.rb)", "<main> (shop.rb)"), REASON_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_outside_a_waiting_method_is_for_the_global_lock),
		cmocka_unit_test(a_waiting_method_gives_its_own_reason),
		cmocka_unit_test(other_code_s_waits_are_left_alone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
