/* What is worked out from events: exact ranges, stalls and critical paths. */
#include "analysis/events/critical_path.h"
#include "analysis/events/stalls.h"
#include "events/excerpt.h"
#include "scene.h"

static void add_context_weight(struct profile *profile, const struct events *events, uint32_t context, uint64_t weight)
{
	if (context == NO_CONTEXT)
		return;

	const struct event_context *own = &events->contexts.items[context];
	struct stack stack = events_stack(events, context);
	char folded[128] = "";
	for (size_t i = 0; i < stack.depth; i++)
		snprintf(folded + strlen(folded), sizeof(folded) - strlen(folded), "%s;",
			 profile_frame(events->profile, stack.frames[i]).name);

	struct sample sample = describe(profile, events->threads.items[own->thread].tid, folded,
					events_label(events, context, "reason"));
	sample.second = NOON_NS / NS_PER_SECOND;
	sample.weight = weight;
	assert_int_equal(profile_add_sample(profile, &sample), 0);
}

static uint64_t overlap_us(uint64_t start_ns, uint64_t end_ns, uint64_t since_ns, uint64_t until_ns)
{
	return (MAX(MIN(end_ns, until_ns), MAX(start_ns, since_ns)) - MAX(start_ns, since_ns)) / NS_PER_US;
}

/* The profile that the daemon would sum from the exact waits, or the samples, of a range. */
static struct profile *sum_of(const struct events *events, enum kind kind, uint64_t since_ns, uint64_t until_ns)
{
	struct profile *profile;

	assert_int_equal(profile_new(&(struct description){ .kind = kind, .start_ns = at(0), .end_ns = at(1000 * MS) },
				     &profile),
			 0);
	ARRAY_FOREACH(event, events->list) {
		if (kind == KIND_CPU && event->type == EVENT_SAMPLE && event->start_ns >= since_ns &&
		    event->start_ns < until_ns)
			add_context_weight(profile, events, event->context, event->weight);
		if (kind == KIND_CPU || event->type != EVENT_WAIT)
			continue;
		add_context_weight(profile, events, event->context,
				   overlap_us(event->start_ns, event->wake_ns, since_ns, until_ns));
		add_context_weight(profile, events, event->queued,
				   overlap_us(event->wake_ns, event->end_ns, since_ns, until_ns));
	}
	profile_compact(profile);
	return profile;
}

static uint64_t weight_of(const struct profile *profile, const char *key, const char *value)
{
	uint64_t weight = 0;

	for (size_t i = 0; i < profile_sample_count(profile); i++)
		if (!strcmp(profile_label(profile, profile_samples(profile)[i].labels, key) ?: "", value))
			weight += profile_samples(profile)[i].weight;
	return weight;
}

TEST(a_range_has_exactly_what_fell_in_it)
{
	for (uint64_t round = 0, seed = 1; round < 20; round++) {
		CLEANUP(events_free) struct events *events = random_scene(&seed);
		uint64_t since_ns = at(next_random(&seed) % (900 * MS)),
			 until_ns = since_ns + (1 + next_random(&seed) % (100 * MS)) * NS_PER_US;
		enum kind kind = round % 2 ? KIND_CPU : KIND_OFFCPU;
		ARRAY_FOREACH(event, events->list)
			event->flags = 0;

		CLEANUP(profile_free) struct profile *cut = sum_of(events, kind, 0, UINT64_MAX);
		CLEANUP(profile_free) struct profile *expected = sum_of(events, kind, since_ns, until_ns);
		assert_int_equal(excerpt_cut(cut, events, since_ns, until_ns), 0);
		assert_int_equal(profile_total(cut), profile_total(expected));
		assert_int_equal(weight_of(cut, "tid", "3"), weight_of(expected, "tid", "3"));
		assert_int_equal(weight_of(cut, "reason", "lock"), weight_of(expected, "reason", "lock"));
		assert_int_equal(profile_description(cut)->start_ns, since_ns);
	}
}

TEST(adjoining_ranges_add_up_though_waits_were_sampled)
{
	uint64_t seed = 3, total = 0;
	CLEANUP(events_free) struct events *events = random_scene(&seed);
	CLEANUP(profile_free) struct profile *whole = sum_of(events, KIND_OFFCPU, 0, UINT64_MAX);

	for (uint64_t from = 0, to; from < 1000 * MS; from = to) {
		CLEANUP(profile_free) struct profile *cut = sum_of(events, KIND_OFFCPU, 0, UINT64_MAX);
		to = from + 1 + next_random(&seed) % (100 * MS);
		assert_int_equal(excerpt_cut(cut, events, at(from), at(to)), 0);
		total += profile_total(cut);
	}
	assert_int_equal(total, profile_total(whole));
}

TEST(a_profile_is_not_cut_by_events_that_do_not_account_for_it)
{
	uint64_t seed = 4;
	CLEANUP(events_free) struct events *events = random_scene(&seed);
	CLEANUP(profile_free) struct profile *profile = sum_of(events, KIND_CPU, 0, UINT64_MAX);
	struct sample stranger = describe(profile, 1, "main;elsewhere", NULL);

	events->coverage.items[0].threshold_ns = NS_PER_MS;
	assert_int_equal(excerpt_cut(profile, events, at(5), at(MS)), -ENODATA);
	events->coverage.items[0].threshold_ns = 0;
	stranger.weight = 1;
	assert_int_equal(profile_add_sample(profile, &stranger), 0);
	assert_int_equal(excerpt_cut(profile, events, at(5), at(MS)), -ENODATA);
}

TEST(a_sites_distribution_counts_sampled_waits_for_what_they_stand_for)
{
	CLEANUP(events_free) struct events *events = scene_new(0, 10000 * MS, EVERYTHING);
	CLEANUP(stalls_release) struct stalls stalls = { 0 };

	for (uint64_t ms = 1; ms <= 100; ms++)
		add_wait(events, 1, "main;save", "disk", ms * 100 * MS - ms * MS, ms * 100 * MS);
	add_wait(events, 2, "main;save", "event", 0, 5000 * MS);
	add_wait(events, 3, "main;load", "disk", 0, 5000 * MS);
	assert_int_equal(
		events_finish(events)
			?: stalls_find(&stalls, events, &(struct stall_question){ .site = "save", .limit = 2 }),
		0);
	assert_int_equal(stalls.distribution.count, 100);
	assert_int_equal(stalls.distribution.median_ns, 50 * NS_PER_MS);
	assert_int_equal(stalls.distribution.p99_ns, 99 * NS_PER_MS);
	assert_int_equal(length_us(stalls.list.items), 100 * MS);
	assert_true(stalls.has_more && !stalls.distribution.is_estimated);

	struct event *sampled = add_wait(events, 4, "main;save", "disk", 0, 5);
	sampled->flags = EVENT_IS_SAMPLED;
	sampled->weight = MS;
	stalls_release_cleanup(&stalls);
	assert_int_equal(
		events_finish(events) ?: stalls_find(&stalls, events, &(struct stall_question){ .site = "save" }), 0);
	assert_int_equal(stalls.distribution.count, 300);
	assert_int_equal(stalls.distribution.median_ns, 5 * NS_PER_US);
	assert_int_equal(stalls.list.count, 100);
}

TEST(an_idle_thread_is_stalled_only_once_it_has_been_woken)
{
	CLEANUP(events_free) struct events *events = scene_new(0, 1000 * MS, EVERYTHING);
	CLEANUP(stalls_release) struct stalls stalls = { 0 };
	uint32_t queue = context_in(events, 1, "main;poll", "cpu");
	struct event *wait = add_wait(events, 1, "main;poll", "event", 0, 930 * MS);

	wait->wake_ns = at(900 * MS);
	wait->queued = queue;
	assert_int_equal(events_finish(events) ?: stalls_find(&stalls, events, &(struct stall_question){ 0 }), 0);
	assert_int_equal(stalls.list.count, 1);
	assert_int_equal(length_us(stalls.list.items), 30 * MS);
	assert_string_equal(stall_reason(events, stalls.list.items), "cpu");
}

static void add_woken(struct events *events, uint32_t tid, const char *reason, uint64_t start_ms, uint64_t end_ms,
		      uint32_t waker_tid)
{
	uint32_t waker = waker_tid ? context_in(events, waker_tid, "wake", NULL) : NO_CONTEXT;
	add_wait(events, tid, "wait", reason, start_ms * MS, end_ms * MS)->waker = waker;
}

static void add_life(struct events *events, uint32_t tid, uint32_t parent_tid, uint64_t birth_ms, uint64_t exit_ms)
{
	uint32_t own = context_in(events, tid, "", NULL), parent = context_in(events, parent_tid, "", NULL);

	add_event(events, EVENT_BIRTH, own, birth_ms * MS, birth_ms * MS)->waker = parent;
	add_event(events, EVENT_EXIT, own, exit_ms * MS, exit_ms * MS);
}

/* As in "1r:10 2s:5": the TID, the activity's first letter, and the milliseconds. */
static void assert_path(struct events *events, const char *expected)
{
	CLEANUP(critical_path_release) struct critical_path path = { 0 };
	char text[256] = "";

	assert_int_equal(
		events_finish(events) ?: critical_path_find(&path, events, critical_path_thread(events, 1), 0, 0), 0);
	ARRAY_FOREACH(step, path.steps)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%u%c:%d", text[0] ? " " : "",
			 events->threads.items[step->thread].tid, *(activity_name(step->activity) ?: "?"),
			 (int)((step->end_ns - step->start_ns) / NS_PER_MS));
	assert_string_equal(text, expected);
}

TEST(a_build_depends_on_the_child_that_ended_last_with_or_without_wakers)
{
	for (uint32_t has_wakers = 0; has_wakers < 2; has_wakers++) {
		CLEANUP(events_free)
		struct events *events = scene_new(0, 1000 * MS, has_wakers ? EVERYTHING : EVENTS_HAVE_WAITS);
		add_life(events, 2, 1, 10, 900);
		add_life(events, 3, 1, 20, 600);
		add_woken(events, 1, "child", 30, 600, 3 * has_wakers);
		add_woken(events, 1, "child", 610, 900, 2 * has_wakers);
		assert_path(events, "1r:10 2r:890 1r:100");
	}
}

TEST(a_lock_holder_counts_only_from_when_the_lock_was_asked_for)
{
	CLEANUP(events_free) struct events *events = scene_new(0, 1000 * MS, EVERYTHING);

	add_woken(events, 2, "timer", 0, 100, 0);
	add_woken(events, 2, "disk", 200, 700, 0);
	add_woken(events, 1, "lock", 400, 750, 2);
	assert_path(events, "1r:400 2s:300 2r:50 1r:250");
}

TEST(time_without_all_its_waits_is_not_called_running)
{
	CLEANUP(events_free) struct events *events = scene_new(0, 1000 * MS, EVERYTHING);

	events->coverage.items[0].threshold_ns = 100 * NS_PER_MS;
	add_woken(events, 1, "disk", 400, 750, 0);
	assert_path(events, "1?:400 1s:350 1?:250");
}

TEST(any_path_covers_its_time_once)
{
	for (uint64_t round = 0, seed = 5; round < 30; round++) {
		CLEANUP(events_free) struct events *events = random_scene(&seed);
		CLEANUP(critical_path_release) struct critical_path path = { 0 };
		uint64_t reached_ns = at(next_random(&seed) % (500 * MS));

		assert_int_equal(critical_path_find(&path, events, critical_path_thread(events, 2), reached_ns, 0), 0);
		ARRAY_FOREACH(step, path.steps) {
			assert_true(step->start_ns == reached_ns && step->end_ns > reached_ns);
			reached_ns = step->end_ns;
		}
		assert_int_equal(reached_ns, at(1000 * MS));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_range_has_exactly_what_fell_in_it),
		cmocka_unit_test(adjoining_ranges_add_up_though_waits_were_sampled),
		cmocka_unit_test(a_profile_is_not_cut_by_events_that_do_not_account_for_it),
		cmocka_unit_test(a_sites_distribution_counts_sampled_waits_for_what_they_stand_for),
		cmocka_unit_test(an_idle_thread_is_stalled_only_once_it_has_been_woken),
		cmocka_unit_test(a_build_depends_on_the_child_that_ended_last_with_or_without_wakers),
		cmocka_unit_test(a_lock_holder_counts_only_from_when_the_lock_was_asked_for),
		cmocka_unit_test(time_without_all_its_waits_is_not_called_running),
		cmocka_unit_test(any_path_covers_its_time_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
