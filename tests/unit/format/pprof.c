#include "format/pprof.h"

#include "allocation.h"
#include "base/clock.h"
#include "profiles.h"

#define START 1800000000u

static const struct description window = {
	.kind = KIND_CPU,
	.unit = UNIT_SAMPLES,
	.rate_hz = 99,
	.start_ns = START * NS_PER_SECOND,
	.end_ns = (START + 90) * NS_PER_SECOND,
	.duration_ns = 60 * NS_PER_SECOND,
	.has_quality = true,
	.whole_share = 0.75,
	.named_share = 0.5,
	.lines = true,
	.event = "cpu-clock",
	.host = "db=1",
	.target_type = "command",
	.target = "make -j8",
	.group_by = "process,thread",
};

static struct profile *round_trip(const struct profile *profile)
{
	CLEANUP(bytes_release) struct bytes pprof = { 0 };
	struct format_result result = { 0 };

	assert_int_equal(write_bytes(profile, ".pb.gz", &pprof), 0);
	assert_int_equal(read_bytes(pprof.data, pprof.size, &result, NULL), 0);
	return result.profile;
}

TEST(the_description_of_every_kind_survives)
{
	for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
		CLEANUP(profile_free) struct profile *profile = NULL;
		assert_int_equal(profile_new(&window, &profile), 0);
		profile_edit_description(profile)->kind = kind;
		profile_edit_description(profile)->unit = kind_info(kind)->unit;
		assert_int_equal(add_sample(profile, "db", "io", "main", (struct sample){ .weight = 7 }), 0);

		CLEANUP(profile_free) struct profile *again = round_trip(profile);
		const struct description *description = profile_description(again);
		assert_int_equal(description->kind, kind);
		assert_int_equal(description->unit, kind_info(kind)->unit);
		assert_int_equal(description->end_ns, window.end_ns);
		assert_true(description->lines);
		assert_string_equal(
			description_summary(description).text,
			"cpu-clock at 99 Hz, 1 min from 2027-01-15 08:00:00 UTC, host db=1, command make -j8, 75.0% whole stacks, 50.0% named frames");
		assert_folded(again, "db;io;main 7\n");
	}
}

TEST(addresses_lines_and_times_survive)
{
	const struct frame frames[] = {
		{ "main", FRAME_USER, 12, "/src/main.c", "/bin/app", "abcd", 0x1234 },
		{ "helper", FRAME_INLINED, 3, "/src/helper.h", "/bin/app", "abcd", 0x1234 },
		{ "[libz.so+0x40]", FRAME_USER, 0, "", "/lib/libz.so", "ef01", 0x48 },
		{ "run", FRAME_JIT, 0, "", "", "", 0 },
		{ "schedule", FRAME_KERNEL, 0, "", "", "", 0 },
		{ "[sleeping]", FRAME_MARKER, 0, "", "", "", 0 },
	};
	CLEANUP(profile_free) struct profile *profile = NULL;
	struct sample sample = { .second = START + 3, .span = 20, .weight = 5 };
	uint32_t ids[LENGTH(frames)];

	assert_int_equal(profile_new(&window, &profile), 0);
	for (size_t i = 0; i < LENGTH(frames); i++)
		assert_int_equal(profile_add_frame(profile, &frames[i], &ids[i]), 0);
	assert_int_equal(profile_add_stack(profile, ids, LENGTH(ids), &sample.stack), 0);
	assert_int_equal(profile_add_sample(profile, &sample), 0);

	CLEANUP(profile_free) struct profile *again = round_trip(profile);
	assert_memory_equal(profile_samples(again), &sample, sizeof(sample));
	assert_folded(again,
		      "main (main.c:12);helper (helper.h:3)_[i];[libz.so+0x40];run_[j];schedule_[k];[sleeping] 5\n");
	for (size_t i = 0; i < LENGTH(frames); i++) {
		struct frame frame = profile_frame(again, profile_stack(again, 0).frames[i]);
		assert_int_equal(frame.type, frames[i].type);
		assert_int_equal(frame.address, frames[i].address);
		assert_string_equal(frame.file, frames[i].file);
		assert_string_equal(frame.module, frames[i].module);
		assert_string_equal(frame.build_id, frames[i].build_id);
	}
}

static struct profile *busy_window(size_t samples)
{
	struct profile *profile = NULL;
	uint64_t seed = 3;
	char stack[64];

	assert_int_equal(profile_new(&window, &profile), 0);
	for (size_t i = 0; i < samples; i++) {
		snprintf(stack, sizeof(stack), "main;f%d;leaf%zu", (int)(next_random(&seed) % 20), i);
		assert_int_equal(add_sample(profile, i % 3 ? "db" : "web", "t", stack,
					    (struct sample){ .second = START, .weight = 1 + i }),
				 0);
	}
	return profile;
}

TEST(a_file_cut_short_is_refused)
{
	CLEANUP(profile_free) struct profile *profile = busy_window(20);
	CLEANUP(bytes_release) struct bytes pprof = { 0 };
	struct format_result result = { 0 };
	struct problem problem;

	assert_int_equal(write_bytes(profile, ".pb.gz", &pprof), 0);
	for (size_t size = 2; size < pprof.size; size++) {
		assert_int_equal(read_bytes(pprof.data, size, &result, &problem), -EBADMSG);
		assert_non_null(strstr(problem.text, "cut short"));
	}
}

struct collector {
	struct pprof_splitter splitter;
	const struct profile *whole;
	struct profile *sum;
	size_t parts;
};

static const char *process_of(const struct profile *profile, uint32_t labels, UNUSED void *context)
{
	return profile_label(profile, labels, "process");
}

static int collect(const struct pprof_part *part, void *context)
{
	struct collector *collector = context;
	struct format_result result = { 0 };

	int err = read_bytes(part->bytes, part->size, &result, NULL);
	if (err)
		return err;
	assert_in_range(part->size, 1, collector->splitter.max_bytes);
	assert_in_range(part->sample_count, 1, collector->splitter.max_samples);
	assert_int_equal(profile_sample_count(result.profile), part->sample_count);
	for (size_t i = 0; i < part->sample_count; i++)
		assert_string_equal(process_of(result.profile, profile_samples(result.profile)[i].labels, NULL),
				    part->service);
	collector->parts++;
	return profile_absorb(&collector->sum, result.profile, NULL, NULL);
}

static int split_and_join(void *context)
{
	struct collector *collector = context;
	CLEANUP(bytes_release) struct bytes whole = { 0 };
	CLEANUP(bytes_release) struct bytes joined = { 0 };

	collector->parts = 0;
	collector->splitter.service_of = process_of;
	collector->splitter.emit = collect;
	collector->splitter.context = collector;
	int err = pprof_split(collector->whole, &collector->splitter);
	CLEANUP(profile_free) struct profile *sum = TAKE(collector->sum);
	err = err ?: write_bytes(collector->whole, ".folded", &whole);
	err = err ?: write_bytes(sum, ".folded", &joined);
	if (!err)
		assert_string_equal(joined.data, whole.data);
	return err;
}

TEST(parts_keep_to_their_limits_and_add_up_to_the_whole)
{
	CLEANUP(profile_free) struct profile *profile = busy_window(900);
	struct collector by_count = { .splitter = { .max_samples = 100, .max_bytes = MIB }, .whole = profile };
	struct collector by_size = { .splitter = { .max_samples = 1000, .max_bytes = 4 * KIB }, .whole = profile };

	assert_int_equal(split_and_join(&by_count), 0);
	assert_int_equal(by_count.parts, 9);
	assert_int_equal(split_and_join(&by_size), 0);
	assert_in_range(by_size.parts, 10, 40);
}

TEST(any_allocation_may_fail)
{
	CLEANUP(profile_free) struct profile *profile = busy_window(4);
	struct collector collector = { .splitter = { .max_samples = 2, .max_bytes = MIB }, .whole = profile };

	assert_true(fail_each_allocation(split_and_join, &collector) > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_description_of_every_kind_survives),
		cmocka_unit_test(addresses_lines_and_times_survive),
		cmocka_unit_test(a_file_cut_short_is_refused),
		cmocka_unit_test(parts_keep_to_their_limits_and_add_up_to_the_whole),
		cmocka_unit_test(any_allocation_may_fail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
