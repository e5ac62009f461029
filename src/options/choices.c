#include "options/choices.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory_stream.h"
#include "base/units.h"
#include "profile/labels.h"

#define DEFAULT_RATE_HZ 99
#define DEFAULT_INTERVAL_NS (60 * NS_PER_SECOND)
#define DEFAULT_KEEP_NS (NS_PER_SECOND * 3600 * 24 * 7)
#define LOW_RATE_HZ 10
#define HIGH_RATE_HZ 1000
#define MIN_CLOCK_PERIOD_NS (10 * NS_PER_US)
#define COMMAND_NAME " COMMAND"

static const char *const conflict_cures[GROUP_COUNT] = {
	[GROUP_TARGET] = "each names the target; keep one",
	[GROUP_THREADS] = "together they leave no thread; drop both to get all threads",
	[GROUP_RATE] = "each sets how often to sample; keep one",
	[GROUP_OUTPUT] = "one writes to stdout and the other to a directory; keep one",
	[GROUP_STACKS] = "together they leave no frame; drop both to get whole stacks",
};

int options_new(struct options **ret)
{
	struct options *options = malloc(sizeof(*options));
	if (!options)
		return -ENOMEM;

	*options = (struct options){
		.running = true,
		.objects = true,
		.events = true,
		.only_cpu = OPTIONS_ALL_CPUS,
		.rate_hz = DEFAULT_RATE_HZ,
		.max_block_ns = UINT64_MAX,
		.directory = "./profiles",
		.interval_ns = DEFAULT_INTERVAL_NS,
		.keep_ns = DEFAULT_KEEP_NS,
		.max_bytes = GIB,
		.thin = true,
		.offcpu_step_ns = NS_PER_MS,
		.log_root = "/var/log",
	};
	*ret = options;
	return 0;
}

void options_free(struct options *options)
{
	if (!options)
		return;
	free(options->ids.items);
	free(options->group_by.items);
	free(options->debug_directories.items);
	free(options->warnings.items);
	intern_release(&options->strings);
	free(options);
}

/* Never quote the user's own text here: scripts wait for a word that it could contain. */
int options_warn(struct options *options, const char *format, ...)
{
	struct problem warning;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(warning.text, sizeof(warning.text), format, arguments);
	va_end(arguments);

	const char *kept = intern_string(&options->strings, warning.text);
	ARRAY_FOREACH(known, options->warnings)
		if (*known == kept)
			return 0;
	return kept ? ARRAY_PUSH(options->warnings, kept) : -ENOMEM;
}

static const char *dashes(enum option_source source)
{
	return source == SOURCE_FLAG ? "--" : "";
}

static int answer(struct choices *choices, enum option_source source, enum option_group group, const char *name,
		  struct problem *problem)
{
	const char *earlier = choices->answers[group].name;
	if (earlier && strcmp(earlier, name) != 0 && conflict_cures[group])
		return problem_set(problem, -EINVAL, "%s%s cannot go with %s%s: %s", dashes(source), name,
				   dashes(source), earlier, conflict_cures[group]);
	choices->answers[group].name = name;
	choices->answers[group].source = source;
	return 0;
}

static int set_value(struct options *options, enum option_source source, const struct option_row *row,
		     const char *value, struct problem *problem)
{
	struct problem cause = { "" };
	int err = row->set ? row->set(options, row, value, &cause) : 0;
	if (err != -EINVAL)
		return err;
	if (source == SOURCE_FLAG && *row->letters)
		return problem_set(problem, err, "--%s (-%c): %s", row->name, *row->letters, cause.text);
	return problem_set(problem, err, "%s%s: %s", dashes(source), row->name, cause.text);
}

/* A mistake in the file is still a mistake on the day that no flag hides it. */
static int check_hidden(const struct option_row *row, const char *value, struct problem *problem)
{
	CLEANUP(options_free) struct options *scratch = NULL;
	int err = options_new(&scratch);
	return err ? err : set_value(scratch, SOURCE_CONFIG, row, value, problem);
}

int choices_apply(struct choices *choices, enum option_source source, const struct option_row *row, const char *value,
		  struct problem *problem)
{
	if (!value && row->value_name)
		return problem_set(problem, -EINVAL, "%s%s needs a value; write %s%s%s%s", dashes(source), row->name,
				   dashes(source), row->name, source == SOURCE_FLAG ? " " : " = ", row->value_name);
	value = value ? value : "yes";

	enum option_source *earlier = &choices->sources[row - option_rows];
	if (*earlier > source || choices->answers[row->group].source > source)
		return check_hidden(row, value, problem);

	int err = 0;
	if (row->group != GROUP_NONE && (row->value_name || !option_means_off(value)))
		err = answer(choices, source, row->group, row->name, problem);
	if (!err && *earlier == SOURCE_CONFIG && !row->repeats)
		err = options_warn(choices->options, "the config file sets %s more than once; the last one counts",
				   row->name);
	*earlier = source;
	return err ? err : set_value(choices->options, source, row, value, problem);
}

int choices_apply_command(struct choices *choices, char *const *command, struct problem *problem)
{
	if (!*command)
		return problem_set(problem, -EINVAL, "no command follows --; name one, or drop the --");
	choices->options->target = OPTIONS_TARGET_COMMAND;
	choices->options->command = command;
	return answer(choices, SOURCE_FLAG, GROUP_TARGET, COMMAND_NAME, problem);
}

int choices_apply_entry(void *choices, const char *key, const char *value, struct problem *problem)
{
	const struct option_row *row = option_by_name(key);
	if (row && row->flag_only)
		return problem_set(problem, -EINVAL, "%s cannot be set in a file; pass --%s on the command line", key,
				   key);
	if (row)
		return choices_apply(choices, SOURCE_CONFIG, row, value, problem);

	const char *meant = option_suggest(key);
	if (meant)
		return problem_set(problem, -EINVAL, "unknown key '%s'; did you mean %s?", key, meant);
	return problem_set(problem, -EINVAL, "unknown key '%s'; the keys are the long options of ebprofd --help", key);
}

static bool was_given(const struct choices *choices, const char *name)
{
	return choices->sources[option_by_name(name) - option_rows] != SOURCE_DEFAULT;
}

static int count_kinds(const struct options *options)
{
	int count = 0;

	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		count += options->kinds[kind];
	return count;
}

bool options_record_waits(const struct options *options)
{
	const bool *kinds = options->kinds;

	/* A new Go program is sure to be noticed only by its threads' waits. */
	return kinds[KIND_OFFCPU] || kinds[KIND_WALL] || kinds[KIND_WAKERS] || kinds[KIND_LOCKS] ||
	       kinds[KIND_GOROUTINES];
}

bool options_keep_running(const struct options *options)
{
	const bool *kinds = options->kinds;

	return options->running && kinds[KIND_OFFCPU] && !kinds[KIND_CPU] && !kinds[KIND_WALL];
}

static bool groups_by(const struct options *options, enum label_id label)
{
	ARRAY_FOREACH(name, options->group_by)
		if (*name == label_names[label])
			return true;
	return false;
}

static int describe_target(struct options *options)
{
	if (options->target_value)
		return 0;

	CLEANUP(memory_stream_release) struct memory_stream text = { 0 };
	if (memory_stream_open(&text, SIZE_MAX))
		return -ENOMEM;
	for (size_t i = 0; i < options->ids.count; i++)
		fprintf(text.file, "%s%d", i ? "," : "", options->ids.items[i]);
	for (size_t i = 0; options->command && options->command[i]; i++)
		fprintf(text.file, "%s%s", i ? " " : "", options->command[i]);
	if (memory_stream_close(&text))
		return -ENOMEM;

	options->target_value = intern_string(&options->strings, text.bytes.items);
	return options->target_value ? 0 : -ENOMEM;
}

static int fill_defaults(const struct choices *choices)
{
	struct options *options = choices->options;

	if (count_kinds(options) == 0) {
		options->kinds[KIND_CPU] = !was_given(choices, "cpu");
		options->kinds[KIND_OFFCPU] =
			!was_given(choices, "offcpu") && !(options->to_stdout && options->kinds[KIND_CPU]);
		options->polls = options->kinds[KIND_OFFCPU] && !was_given(choices, "goroutines") &&
				 !options->to_stdout && options->target != OPTIONS_TARGET_HOST &&
				 options->target != OPTIONS_TARGET_TID && !options->kernel_stacks_only;
	}
	options->polls |= options->kinds[KIND_GOROUTINES];
	if (!options->states)
		options->states = OPTIONS_STATE_ALL;
	/* Command lines can hold secrets, so by default only those of processes that the user has picked are kept. */
	if (!was_given(choices, "cmdline"))
		options->cmdline = options->target == OPTIONS_TARGET_PID || options->target == OPTIONS_TARGET_COMMAND ||
				   groups_by(options, LABEL_CMDLINE);
	if (!was_given(choices, "group-by") && ARRAY_PUSH(options->group_by, "process"))
		return -ENOMEM;
	return describe_target(options);
}

static const char *find_conflict(const struct options *options)
{
	if (count_kinds(options) == 0)
		return "every kind is turned off; turn on one, such as --cpu";
	if (options->to_stdout && count_kinds(options) > 1)
		return "-f writes one kind only, since units cannot be mixed; name one, use --wall for time on and off the CPU, or drop -f to get a file for each";
	if (options->hide_idle && !options->to_stdout)
		return "--hide-idle goes with -f, since files keep every wait; add -f, or give --hide-idle to ebprof";
	if (options->alloc && options->target == OPTIONS_TARGET_HOST)
		return "--alloc needs a target, since it slows every allocation; add -p PID, --cgroup PATH or -- COMMAND, or use --faults for the whole host";
	if (options->kinds[KIND_GOROUTINES] && options->kernel_stacks_only)
		return "--goroutines cannot go with -K: a goroutine that waits has no kernel frames; drop one";
	if (options->kernel_threads_only && options->user_stacks_only)
		return "-k cannot go with -U: kernel threads have no user frames; drop one";
	if (options->kernel_threads_only && options->command)
		return "-k cannot go with a command, which has only user threads; use -K for its kernel frames";
	if (options->children && (options->target == OPTIONS_TARGET_HOST || options->target == OPTIONS_TARGET_TID))
		return "--children needs the processes whose descendants to follow; name them with -p PID";
	if (!options->cmdline && groups_by(options, LABEL_CMDLINE))
		return "--group-by cmdline cannot go with --no-cmdline; drop one";
	if (!options->objects && groups_by(options, LABEL_OBJECT))
		return "--group-by object cannot go with --no-objects; drop one";
	if (options->min_block_ns > options->max_block_ns)
		return "--min-block-time is above --max-block-time, which leaves no wait; swap them";
	if (options->period && !options->event && options->period < MIN_CLOCK_PERIOD_NS)
		return "-c counts nanoseconds of CPU time, and the kernel's least is 10000; raise it, or name an event with --event";
	return NULL;
}

static int warn_of_rate(struct options *options)
{
	if (options->period && options->event)
		return 0;

	uint64_t rate_hz = options->period ? NS_PER_SECOND / options->period : options->rate_hz;
	if (rate_hz < LOW_RATE_HZ)
		return options_warn(options,
				    "a rate of %" PRIu64
				    " Hz is low: below %d Hz, only a long run has enough samples to trust; try -F 99",
				    rate_hz, LOW_RATE_HZ);
	if (rate_hz > HIGH_RATE_HZ)
		return options_warn(
			options,
			"a rate of %" PRIu64
			" Hz is high: above %d Hz, the overhead can change what is measured; try -F 999, or a longer run",
			rate_hz, HIGH_RATE_HZ);
	return 0;
}

static int warn_of_unused_flags(const struct choices *choices)
{
	struct options *options = choices->options;
	const char *const reasons[] = {
		[NEEDS_FILES] = options->to_stdout ? "with -f, which writes no files" : NULL,
		[NEEDS_WAITS] = options_record_waits(options) ? NULL : "unless waits are recorded; add --offcpu",
		[NEEDS_SAMPLES] = options->kinds[KIND_CPU] || options->kinds[KIND_WALL] || options->event
					  ? NULL
					  : "without --cpu, --wall or --event",
	};

	for (size_t i = 0; i < option_row_count; i++) {
		const char *reason = reasons[option_rows[i].needs];
		if (reason && choices->sources[i] == SOURCE_FLAG &&
		    options_warn(options, "--%s has no effect %s", option_rows[i].name, reason))
			return -ENOMEM;
	}
	return 0;
}

int choices_finish(struct choices *choices, struct problem *problem)
{
	struct options *options = choices->options;

	int err = fill_defaults(choices);
	if (err)
		return err;

	const char *conflict = find_conflict(options);
	if (conflict)
		return problem_set(problem, -EINVAL, "%s", conflict);

	if (!options->to_stdout && options->keep_ns < options->interval_ns)
		err = options_warn(
			options,
			"--keep is %s, less than one window, so older windows go at once; for days, write it like 7d",
			units_duration(options->keep_ns).text);
	if (!err)
		err = warn_of_rate(options);
	return err ? err : warn_of_unused_flags(choices);
}
