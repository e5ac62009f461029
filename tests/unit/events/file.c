#include "events/merge.h"
#include "events/runs.h"
#include "scene.h"

static void assert_same_context(const struct events *one, uint32_t context, const struct events *other, uint32_t copy)
{
	struct stack stack = events_stack(one, context), copied = events_stack(other, copy);

	assert_int_equal(context == NO_CONTEXT, copy == NO_CONTEXT);
	assert_int_equal(stack.depth, copied.depth);
	for (size_t i = 0; i < stack.depth; i++)
		assert_string_equal(profile_frame(one->profile, stack.frames[i]).name,
				    profile_frame(other->profile, copied.frames[i]).name);
	for (enum label_id label = 0; label < LABEL_COUNT; label++)
		assert_string_equal(events_label(one, context, label_names[label]) ?: "",
				    events_label(other, copy, label_names[label]) ?: "");
}

static const struct event_thread *thread_of(const struct events *events, uint32_t tid)
{
	ARRAY_FOREACH(thread, events->threads)
		if (thread->tid == tid)
			return thread;
	fail();
	abort();
}

TEST(events_read_back_as_they_were_written)
{
	for (uint64_t round = 0, seed = 1; round < 10; round++) {
		CLEANUP(events_free) struct events *written = random_scene(&seed);
		CLEANUP(event_file_release) struct event_file file = encode(written);
		CLEANUP(events_free) struct events *read = decode(&file, NULL);

		assert_int_equal(read->list.count, written->list.count);
		assert_int_equal(read->coverage.items[0].end_ns, at(1000 * MS));
		assert_int_equal(read->coverage.items[0].step_ns, NS_PER_MS);
		ARRAY_FOREACH(thread, written->threads)
			for (size_t i = 0; i < thread->count; i++) {
				const struct event *one = &written->list.items[thread->first + i];
				const struct event *other = &read->list.items[thread_of(read, thread->tid)->first + i];
				assert_memory_equal(one, other, offsetof(struct event, thread));
				assert_memory_equal(&one->weight, &other->weight,
						    offsetof(struct event, flags) + 1 - offsetof(struct event, weight));
				assert_same_context(written, one->context, read, other->context);
				assert_same_context(written, one->queued, read, other->queued);
				assert_same_context(written, one->waker, read, other->waker);
			}
	}
}

TEST(a_file_that_is_cut_short_or_has_a_bit_changed_is_never_misread)
{
	uint64_t seed = 2;
	CLEANUP(events_free) struct events *written = random_scene(&seed);
	CLEANUP(event_file_release) struct event_file file = encode(written);

	for (size_t i = 0; i < file.size; i += 1 + i / 50) {
		CLEANUP(events_free) struct events *cut = NULL;
		CLEANUP(events_free) struct events *changed = NULL;
		uint8_t bit = 1 << next_random(&seed) % 8;
		assert_int_equal(events_new(&cut) ?: events_new(&changed), 0);
		assert_int_equal(event_file_decode(&(struct event_file){ file.bytes, i }, NULL, cut, NULL), -EBADMSG);

		file.bytes[i] ^= bit;
		int err = event_file_decode(&file, NULL, changed, NULL);
		file.bytes[i] ^= bit;
		if (err) {
			assert_int_equal(err, -EBADMSG);
			continue;
		}
		/* A zstd frame has a few bits that mean nothing. */
		CLEANUP(event_file_release) struct event_file again = encode(changed);
		CLEANUP(events_free) struct events *read = decode(&file, NULL);
		CLEANUP(event_file_release) struct event_file expected = encode(read);
		assert_int_equal(again.size, expected.size);
		assert_memory_equal(again.bytes, expected.bytes, again.size);
	}
}

TEST(a_newer_version_is_refused_by_name)
{
	CLEANUP(events_free) struct events *events = scene_new(0, MS, EVERYTHING);
	CLEANUP(event_file_release) struct event_file file = encode(events);
	struct problem problem;

	file.bytes[strlen("EBPEVENT")]++;
	assert_int_equal(event_file_decode(&file, NULL, events, &problem), -EBADMSG);
	assert_non_null(strstr(problem.text, "upgrade ebprof"));
}

/* One wait from 0.7 to 2.2 s, in three windows whose clocks differ a little. */
static struct event_file three_windows(const char *last_reason)
{
	struct event_file all = { 0 };

	for (uint64_t i = 0; i < 3; i++) {
		CLEANUP(events_free) struct events *events = scene_new(i * 1000 * MS, (i + 1) * 1000 * MS, EVERYTHING);
		add_wait(events, 1, "main;lock", i < 2 ? "lock" : last_reason, 700 * MS - i % 2,
			 MIN((i + 1) * 1000, 2200) * MS)
			->flags = (i ? EVENT_BEGAN_EARLIER : 0) | (i < 2 ? EVENT_IS_UNFINISHED : 0);
		CLEANUP(event_file_release) struct event_file file = encode(events);
		assert_int_equal(event_file_append(&all, &file), 0);
	}
	return all;
}

TEST(the_pieces_of_a_wait_become_one)
{
	CLEANUP(event_file_release) struct event_file file = three_windows("lock");
	CLEANUP(events_free) struct events *events = decode(&file, NULL);

	assert_int_equal(events->list.count, 1);
	assert_in_range(length_us(events->list.items), 1500 * MS, 1500 * MS + 1);
	assert_int_equal(events->list.items[0].flags, 0);
}

TEST(a_piece_that_the_filter_leaves_out_still_tells_the_end)
{
	CLEANUP(event_file_release) struct event_file file = three_windows("event");
	CLEANUP(events_free) struct events *pieces = NULL;
	CLEANUP(events_free) struct events *kept = NULL;

	assert_int_equal(events_new(&pieces) ?: events_new(&kept) ?: event_file_decode(&file, NULL, pieces, NULL), 0);
	assert_int_equal(events_merge(kept, pieces, &(struct profile_filter){ .hide_idle = true }, NULL)
				 ?: events_finish(kept),
			 0);
	assert_int_equal(kept->list.count, 1);
	assert_int_equal(kept->list.items[0].end_ns, at(2200 * MS));
	assert_int_equal(kept->list.items[0].flags, 0);
}

TEST(thinning_keeps_the_longest_stalls_and_says_from_what_length)
{
	CLEANUP(events_free) struct events *events = scene_new(0, 1000 * MS, EVERYTHING);

	add_wait(events, 1, "main;poll", "event", 0, 900 * MS);
	add_event(events, EVENT_SAMPLE, context_in(events, 1, "main", NULL), 950 * MS, 950 * MS);
	for (uint64_t ms = 1; ms <= 20; ms++)
		add_wait(events, 2, "main;lock", "lock", ms * 30 * MS, ms * 31 * MS);
	CLEANUP(event_file_release) struct event_file file = encode(events);
	assert_int_equal(event_file_thin(&file, 3), 0);

	CLEANUP(events_free) struct events *thin = decode(&file, NULL);
	assert_int_equal(thin->list.count, 3);
	for (size_t i = 0; i < 3; i++)
		assert_int_equal(length_us(&thin->list.items[i]), (18 + i) * MS);
	assert_int_equal(thin->coverage.items[0].threshold_ns, 17 * NS_PER_MS + NS_PER_US);
}

TEST(thinning_keeps_some_of_many_equal_stalls)
{
	CLEANUP(events_free) struct events *events = scene_new(0, 1000 * MS, EVERYTHING);

	for (uint32_t tid = 1; tid <= 20; tid++)
		add_wait(events, tid, "main;lock", "lock", 0, 5 * MS);
	assert_int_equal(events_keep_longest(events, 3), 5 * NS_PER_MS + NS_PER_US);
	assert_int_equal(events->list.count, 3);
}

TEST(a_query_for_a_frame_takes_only_the_stacks_through_it)
{
	CLEANUP(events_free) struct events *events = scene_new(0, 1000 * MS, EVERYTHING);

	add_wait(events, 1, "main;save (shop.py)_[j];write", "disk", 0, MS);
	add_wait(events, 1, "main;load;read", "disk", 2 * MS, 4 * MS);
	add_wait(events, 2, "main;save (shop.py)_[j]", "disk", 0, MS);
	CLEANUP(event_file_release) struct event_file file = encode(events);
	CLEANUP(events_free) struct events *read = decode(&file, &(struct event_query){ .frame = "save_[j]" });
	assert_int_equal(read->list.count, 2);
	assert_int_equal(length_us(&read->list.items[0]) + length_us(&read->list.items[1]), 2 * MS);
}

TEST(without_waits_a_run_is_inferred_from_samples_in_a_row)
{
	CLEANUP(events_free) struct events *events = scene_new(0, 1000 * MS, EVENTS_HAVE_SAMPLES);
	uint32_t hot = context_in(events, 1, "main;hot", NULL), cold = context_in(events, 1, "main;cold", NULL);

	for (uint64_t ms = 100; ms < 400; ms += 10)
		add_event(events, EVENT_SAMPLE, ms < 150 ? cold : hot, ms * MS, ms * MS);
	for (uint64_t ms = 420; ms < 900; ms += 20)
		add_event(events, EVENT_SAMPLE, cold, ms * MS, ms * MS);
	assert_int_equal(events_finish(events) ?: events_describe_runs(events), 0);

	assert_int_equal(events->list.count, 30 + 24 + 1);
	assert_int_equal(events->list.items[0].type, EVENT_RUN);
	assert_int_equal(length_us(events->list.items), 300 * MS);
	assert_int_equal(events->list.items[0].context, hot);
}

TEST(a_runs_stack_ends_where_its_samples_part)
{
	static const char *const stacks[] = { "main;log", "main;log", "main;index;a", "main;index;b", "main;index;c" };
	CLEANUP(events_free) struct events *events = scene_new(0, 1000 * MS, EVERYTHING);

	add_event(events, EVENT_RUN, context_in(events, 1, "", NULL), 0, 60 * MS);
	for (size_t i = 0; i < LENGTH(stacks); i++)
		add_event(events, EVENT_SAMPLE, context_in(events, 1, stacks[i], NULL), (i + 1) * 10 * MS,
			  (i + 1) * 10 * MS);
	assert_int_equal(events_finish(events) ?: events_describe_runs(events), 0);
	assert_int_equal(events->list.items[0].context, context_in(events, 1, "main;index", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_read_back_as_they_were_written),
		cmocka_unit_test(a_file_that_is_cut_short_or_has_a_bit_changed_is_never_misread),
		cmocka_unit_test(a_newer_version_is_refused_by_name),
		cmocka_unit_test(the_pieces_of_a_wait_become_one),
		cmocka_unit_test(a_piece_that_the_filter_leaves_out_still_tells_the_end),
		cmocka_unit_test(thinning_keeps_the_longest_stalls_and_says_from_what_length),
		cmocka_unit_test(thinning_keeps_some_of_many_equal_stalls),
		cmocka_unit_test(a_query_for_a_frame_takes_only_the_stacks_through_it),
		cmocka_unit_test(a_runs_stack_ends_where_its_samples_part),
		cmocka_unit_test(without_waits_a_run_is_inferred_from_samples_in_a_row),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
