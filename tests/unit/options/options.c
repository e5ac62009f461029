#include "unit.h"

#include <string.h>
#include <sys/mman.h>

#include "allocation.h"
#include "base/clock.h"
#include "base/units.h"
#include "options/config.h"
#include "options/table.h"

#define MAX_ARGUMENTS 32
#define BYTES(literal) literal, sizeof(literal) - 1

struct call {
	char text[512];
	char *argv[MAX_ARGUMENTS];
	struct options *options;
	struct problem problem;
	int err;
};

static void call_release_cleanup(struct call *call)
{
	options_free(call->options);
}

#define CALL(name) CLEANUP(call_release) struct call name = { 0 }

static const struct options *parse_with(struct call *call, const char *line, const char *config, size_t config_size)
{
	CLEANUP(close) int fd = memfd_create("config", 0);
	if (config) {
		assert_int_equal(write(fd, config, config_size), config_size);
		snprintf(call->text, sizeof(call->text), "ebprofd --config /proc/self/fd/%d %s", fd, line);
	} else {
		snprintf(call->text, sizeof(call->text), "ebprofd %s", line);
	}

	int argc = 0;
	for (char *rest = call->text, *word; (word = strtok_r(rest, " ", &rest));)
		call->argv[argc++] = word;
	call->argv[argc] = NULL;

	options_free(TAKE(call->options));
	call->err = options_parse(argc, call->argv, &call->problem, &call->options);
	return call->options;
}

static const struct options *accept_with(struct call *call, const char *line, const char *config)
{
	if (!parse_with(call, line, config, config ? strlen(config) : 0))
		fail_msg("'%s' was refused: %s", line, call->problem.text);
	return call->options;
}

static const struct options *accept_flags(struct call *call, const char *line)
{
	return accept_with(call, line, NULL);
}

static void assert_refused(const struct call *call, const char *expected)
{
	if (call->err != -EINVAL || !strstr(call->problem.text, expected))
		fail_msg("expected '%s', got %d '%s'", expected, call->err, call->err ? call->problem.text : "");
	assert_null(call->options);
	assert_non_null(strchr(call->problem.text, ';'));
}

TEST(defaults_are_the_whole_host_on_and_off_cpu)
{
	CALL(call);
	const struct options *options = accept_flags(&call, "");

	assert_true(options->kinds[KIND_CPU] && options->kinds[KIND_OFFCPU] && !options->kinds[KIND_WALL] &&
		    !options->to_stdout);
	assert_int_equal(options->target, OPTIONS_TARGET_HOST);
	assert_string_equal(options->target_value, "");
	assert_int_equal(options->rate_hz, 99);
	assert_int_equal(options->interval_ns, 60 * NS_PER_SECOND);
	assert_int_equal(options->keep_ns, 604800 * NS_PER_SECOND);
	assert_int_equal(options->max_bytes, GIB);
	assert_int_equal(options->states, OPTIONS_STATE_ALL);
	assert_int_equal(options->group_by.count, 1);
	assert_string_equal(options->group_by.items[0], "process");
	assert_int_equal(options->warnings.count, 0);

	options = accept_flags(&call, "-f");
	assert_true(options->kinds[KIND_CPU] && !options->kinds[KIND_OFFCPU]);
	options = accept_flags(&call, "--no-cpu");
	assert_true(!options->kinds[KIND_CPU] && options->kinds[KIND_OFFCPU]);
}

TEST(bcc_command_lines_keep_their_meaning)
{
	CALL(call);
	const struct options *options =
		accept_flags(&call, "--offcpu -dfUp12,34 -p 12 -m 100 -M5ms --state 2 -uaIC 3 10");

	assert_true(options->kinds[KIND_OFFCPU] && !options->kinds[KIND_CPU] && options->delimited &&
		    options->to_stdout);
	assert_true(options->user_stacks_only && options->user_threads_only && options->include_idle);
	assert_int_equal(options->target, OPTIONS_TARGET_PID);
	assert_string_equal(options->target_value, "12,34");
	assert_int_equal(options->min_block_ns, 100 * NS_PER_US);
	assert_int_equal(options->max_block_ns, 5 * NS_PER_MS);
	assert_int_equal(options->states, OPTIONS_STATE_UNINTERRUPTIBLE);
	assert_int_equal(options->only_cpu, 3);
	assert_int_equal(options->duration_ns, 10 * NS_PER_SECOND);

	assert_int_equal(accept_flags(&call, "-L 7")->target, OPTIONS_TARGET_TID);
	assert_int_equal(accept_flags(&call, "-t 7")->ids.items[0], 7);
	assert_int_equal(accept_flags(&call, "--state 0")->states, OPTIONS_STATE_RUNNABLE);
	assert_int_equal(accept_flags(&call, "--state 0x102")->states, OPTIONS_STATE_UNINTERRUPTIBLE);
	assert_int_equal(accept_flags(&call, "--state 3")->states,
			 OPTIONS_STATE_SLEEPING | OPTIONS_STATE_UNINTERRUPTIBLE);
	assert_int_equal(accept_flags(&call, "--state Stopped,R")->states,
			 OPTIONS_STATE_STOPPED | OPTIONS_STATE_RUNNABLE);
	assert_int_equal(accept_flags(&call, "-M 18446744073709551615")->max_block_ns, UINT64_MAX);
}

TEST(a_command_keeps_its_own_flags)
{
	CALL(call);
	const struct options *options = accept_flags(&call, "--alloc=live 5 -- make -j8 --help");

	assert_int_equal(options->action, OPTIONS_RECORD);
	assert_int_equal(options->alloc, OPTIONS_ALLOC_LIVE);
	assert_string_equal(options->target_value, "make -j8 --help");
	assert_string_equal(options->command[2], "--help");
	assert_null(options->command[3]);
}

TEST(values_take_their_units)
{
	CALL(call);
	const struct options *options = accept_flags(
		&call,
		"-F 499Hz --ring-size 100K --max-overhead 0.5% --max-memory=64m --unwind DWARF --wake-hook sched-info "
		"--debug-dir /a --debug-dir /b --group-by pod,thread --resume-hook none --offcpu-step 200us");

	assert_int_equal(options->rate_hz, 499);
	assert_int_equal(options->ring_bytes, 128 * KIB);
	assert_true(options->max_overhead_percent == 0.5);
	assert_int_equal(options->max_memory_bytes, 64 * MIB);
	assert_int_equal(options->unwind, OPTIONS_UNWIND_DWARF);
	assert_int_equal(options->wake_hook, OPTIONS_WAKE_SCHED_INFO);
	assert_int_equal(options->resume_hook, OPTIONS_RESUME_NONE);
	assert_int_equal(options->offcpu_step_ns, 200 * NS_PER_US);
	assert_string_equal(options->debug_directories.items[1], "/b");
	assert_int_equal(options->group_by.count, 2);
	assert_string_equal(options->group_by.items[0], "pod");
	assert_int_equal(accept_flags(&call, "--group-by none")->group_by.count, 0);
}

TEST(wrong_calls_get_a_cause_and_a_cure)
{
	static const char *const cases[][2] = {
		{ "--ofcpu", "did you mean --offcpu?" },
		{ "--off-cpu", "did you mean --offcpu?" },
		{ "-offcpu", "did you mean --offcpu?" },
		{ "--intreval=5", "did you mean --interval?" },
		{ "--freq 9", "did you mean --frequency?" },
		{ "--rate 9", "did you mean --frequency?" },
		{ "--zzz", "--help lists them" },
		{ "-Z", "unknown option '-Z'" },
		{ "-F", "needs a value" },
		{ "-o --gzip", "needs a value" },
		{ "-F 0", "out of range" },
		{ "-F -5", "'-5' is malformed" },
		{ "-F 9x", "'9x' is malformed" },
		{ "-F 99999999999999999999", "out of range" },
		{ "-p 0", "not an ID" },
		{ "-p 1,x", "'x' is not an ID" },
		{ "-p 4294967297", "not an ID" },
		{ "-p ,", "empty" },
		{ "--interval 500ms", "at least 1 s" },
		{ "--keep 7x", "not a duration" },
		{ "--max-size lots", "not a size" },
		{ "--max-overhead nan", "not a percentage" },
		{ "--max-overhead 101", "not a percentage" },
		{ "-m 1.5", "whole microseconds" },
		{ "--unwind dwraf", "did you mean dwarf?" },
		{ "--group-by thread,proces", "did you mean process?" },
		{ "--state 64", "selects no state" },
		{ "--pod web", "default/web-0" },
		{ "--output=~/x", "whole path" },
		{ "--gzip=maybe", "yes or no" },
		{ "--cpu=1", "-C 1" },
		{ "--cpu 0 5", "-C N" },
		{ "--cpu 1 5", "-C N" },
		{ "0", "too little" },
		{ "-5", "not a duration" },
		{ "./server", "put -- before it" },
		{ "--alloc live -p 1", "--alloc=live" },
		{ "--", "no command" },
		{ "-p 1 -t 2", "--tid cannot go with --pid" },
		{ "-p 1 -- true", "-- COMMAND cannot go with --pid" },
		{ "--unit a --unit b", "only one" },
		{ "--event a --event b", "one event" },
		{ "-UK", "no frame" },
		{ "-uk", "no thread" },
		{ "-kU", "no user frames" },
		{ "-k -- true", "-K" },
		{ "-F 9 -c 100000", "--count cannot go with --frequency" },
		{ "-c 100", "--event" },
		{ "-f -o x", "stdout" },
		{ "-f --cpu --offcpu", "one kind only" },
		{ "--no-cpu --no-offcpu", "every kind" },
		{ "--alloc", "needs a target" },
		{ "-m 9 -M 8", "swap" },
		{ "--config /no/such/file", "No such file" },
		{ "--config /", "Is a directory" },
		{ "--config /dev/zero", "too large" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		CALL(call);
		parse_with(&call, cases[i][0], NULL, 0);
		assert_refused(&call, cases[i][1]);
	}
}

TEST(unwise_calls_get_one_warning)
{
	static const char *const cases[][2] = {
		{ "-F 9", "9 Hz is low" },
		{ "-F 10", NULL },
		{ "-F 1000", NULL },
		{ "-F 1001", "1001 Hz is high" },
		{ "-c 100000", "10000 Hz is high" },
		{ "-c 1 --event page-faults", NULL },
		{ "-f --gzip", "--gzip has no effect" },
		{ "-f --state 2", "add --offcpu" },
		{ "--keep 7", "7d" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		CALL(call);
		const struct options *options = accept_flags(&call, cases[i][0]);
		assert_int_equal(options->warnings.count, cases[i][1] != NULL);
		if (cases[i][1]) {
			assert_non_null(strstr(options->warnings.items[0], cases[i][1]));
			assert_null(strstr(options->warnings.items[0], "profiling"));
		}
	}
}

static void assert_reads_as_clean(const char *bytes, size_t size)
{
	CALL(call);
	const struct options *options = parse_with(&call, "", bytes, size);
	if (!options) {
		fail_msg("%s", call.problem.text);
		return;
	}
	assert_int_equal(options->max_bytes, 2 * MIB);
	assert_string_equal(options->directory, "/a b;c#d");
	assert_true(options->gzip);
	assert_int_equal(options->warnings.count, 0);
}

TEST(config_reads_the_same_however_it_was_saved)
{
	static const char *const files[] = {
		"max-size = 2M\noutput = /a b;c#d\ngzip = yes\n",
		"\xef\xbb\xbfmax-size = 2M\r\noutput = /a b;c#d\r\ngzip = true",
		"max-size=2M\routput=/a b;c#d\rgzip=1\r",
		"MAX_SIZE = \"2 MB\"\nOutput = '/a b;c#d' # why\n\"GZip\" = On ; why\n",
		"# it's a comment\n[ebprofd]\n\n  max size: 2M\t\n\toutput\xc2\xa0=\xc2\xa0“/a b;c#d”\n  gzip # a=b\n",
		"--max-size=2M\n\xef\xbb\xbf--output=/a b;c#d\n--gzip\n",
	};

	for (size_t i = 0; i < LENGTH(files); i++)
		assert_reads_as_clean(files[i], strlen(files[i]));

	for (int big_endian = 0; big_endian <= 1; big_endian++) {
		char wide[256] = { 0 };
		memcpy(wide, big_endian ? "\xfe\xff" : "\xff\xfe", 3);
		for (size_t i = 0; files[0][i]; i++)
			wide[2 + 2 * i + big_endian] = files[0][i];
		assert_reads_as_clean(wide, 2 + 2 * strlen(files[0]));

		/* Without its mark, the encoding is not guessed. */
		CALL(call);
		assert_null(parse_with(&call, "", wide + 2, 2 * strlen(files[0])));
		assert_non_null(strstr(call.problem.text, "save it as UTF-8"));
	}
}

TEST(config_keeps_long_lines_and_quoted_comments_whole)
{
	CALL(call);
	char file[4096];
	snprintf(file, sizeof(file), "#%0999d\nlog-root = /%0999d\noutput = \"a ; b # c\"\n", 0, 7);
	const struct options *options = accept_with(&call, "", file);

	assert_int_equal(strlen(options->log_root), 1000);
	assert_string_equal(options->directory, "a ; b # c");
}

TEST(flags_win_over_the_config_file)
{
	static const char file[] =
		"cpu\noffcpu\nunit = web\nfrequency = 49\noutput = /x\ngzip\ngroup-by = unit\nlines\n";
	CALL(call);
	const struct options *options = accept_with(&call, "-f --wall -p 5 -c 9000000 --no-gzip --group-by tid", file);

	assert_true(options->kinds[KIND_WALL] && !options->kinds[KIND_CPU] && options->to_stdout && !options->gzip &&
		    options->lines);
	assert_string_equal(options->target_value, "5");
	assert_int_equal(options->group_by.count, 1);
	assert_string_equal(options->group_by.items[0], "tid");
	assert_int_equal(accept_with(&call, "-F 77", file)->rate_hz, 77);
	assert_int_equal(accept_with(&call, "-- true", file)->target, OPTIONS_TARGET_COMMAND);
	assert_true(accept_with(&call, "", "user-stacks-only = no\nkernel-stacks-only = yes")->kernel_stacks_only);

	options = accept_with(&call, "", "frequency = 20\nfrequency = 30\npid = 1,\u00a02\npid = 3");
	assert_int_equal(options->rate_hz, 30);
	assert_string_equal(options->target_value, "1,2,3");
	assert_int_equal(options->warnings.count, 1);
}

TEST(config_mistakes_name_their_line)
{
	static const struct {
		const char *bytes;
		size_t size;
		const char *expected;
	} cases[] = {
		{ BYTES("gzip\r\n\r\nintervall = 5\r\n"), ":3: unknown key 'intervall'; did you mean interval?" },
		{ BYTES("frequency = fast"), ":1: frequency: 'fast' is malformed" },
		{ BYTES("interval 10s"), "has no =" },
		{ BYTES("interval"), "interval = TIME" },
		{ BYTES("output ="), "empty" },
		{ BYTES("output = \"/x"), "quotes" },
		{ BYTES("output = \"/x\" y"), "quotes" },
		{ BYTES("\n[open"), ":2: this line" },
		{ BYTES("config = other"), "command line" },
		{ BYTES("pid = 1\ncgroup = /x"), ":2: cgroup cannot go with pid" },
		{ BYTES("gzip\n\0lines"), "not text" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		CALL(call);
		parse_with(&call, "-F 99", cases[i].bytes, cases[i].size);
		assert_refused(&call, cases[i].expected);
	}
}

TEST(help_leads_with_examples_and_has_every_option)
{
	CALL(call);
	assert_int_equal(accept_flags(&call, "-h --nonsense")->action, OPTIONS_HELP);
	assert_int_equal(accept_flags(&call, "--version")->action, OPTIONS_VERSION);
	assert_int_equal(accept_flags(&call, "--check")->action, OPTIONS_CHECK);

	CLEANUP(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	options_print_help(out);
	fclose(out);

	assert_true(strstr(text, "Examples:") < strstr(text, "Usage:"));
	for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
		assert_non_null(strstr(text, row->name));
		assert_ptr_equal(option_by_name(row->name), row);
		for (const char *letter = row->letters; *letter; letter++) {
			char *words[] = { (char[]){ '-', *letter, '\0' } };
			struct argument argument;
			assert_true(arguments_next(
				&(struct arguments){ option_syntax, .next = words, .end = words + 1 }, &argument));
			assert_ptr_equal(argument.row, row);
		}
	}
}

static int parse_everything(UNUSED void *context)
{
	CALL(call);
	const struct options *options = parse_with(&call, "-p 1,2 -F 5Hz --debug-dir /a --state S,D",
						   BYTES("unit = web\ngroup-by = pod, tid\noutput = /x\n"));
	if (options) {
		assert_string_equal(options->target_value, "1,2");
		assert_string_equal(options->directory, "/x");
		assert_int_equal(options->group_by.count + options->debug_directories.count + options->warnings.count,
				 4);
	}
	return call.err;
}

TEST(any_allocation_may_fail)
{
	assert_true(fail_each_allocation(parse_everything, NULL) > 15);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_are_the_whole_host_on_and_off_cpu),
		cmocka_unit_test(bcc_command_lines_keep_their_meaning),
		cmocka_unit_test(a_command_keeps_its_own_flags),
		cmocka_unit_test(values_take_their_units),
		cmocka_unit_test(wrong_calls_get_a_cause_and_a_cure),
		cmocka_unit_test(unwise_calls_get_one_warning),
		cmocka_unit_test(config_reads_the_same_however_it_was_saved),
		cmocka_unit_test(config_keeps_long_lines_and_quoted_comments_whole),
		cmocka_unit_test(flags_win_over_the_config_file),
		cmocka_unit_test(config_mistakes_name_their_line),
		cmocka_unit_test(help_leads_with_examples_and_has_every_option),
		cmocka_unit_test(any_allocation_may_fail),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
