/* From the text of a value to its field in struct options. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/suggest.h"
#include "options/table.h"
#include "profile/labels.h"

#define FIELD(type) ((type *)((char *)options + row->offset))
/* With the bytes of a no-break space, which text pasted from a web page has. */
#define LIST_SEPARATORS ", \t\xc2\xa0"
#define MAX_PID 4194304

/* Bits of the kernel's task state, as BCC's --state takes them. */
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc

static const char *const off_words[] = { "no", "false", "off", "0", "n", "disabled", NULL };
static const char *const on_words[] = { "yes", "true", "on", "1", "y", "enabled", NULL };
/* In the order of the bits of enum options_state. */
static const char *const state_names[] = { "sleeping", "uninterruptible", "stopped", "runnable", NULL };
static const char *const state_letters[] = { "S", "D", "T", "R", NULL };

static int find_word(const char *const *words, const char *value)
{
	for (int i = 0; words[i]; i++)
		if (strcasecmp(words[i], value) == 0)
			return i;
	return -1;
}

/* The index of the value among the words, or -EINVAL. */
static int choose(const char *const *words, const char *value, struct problem *problem)
{
	int index = find_word(words, value);
	if (index >= 0)
		return index;

	struct suggestion suggestion = { .typed = value };
	char list[sizeof(problem->text) / 2] = "";
	for (size_t i = 0, used = 0; words[i] && used < sizeof(list); i++) {
		suggestion_offer(&suggestion, words[i]);
		used += snprintf(list + used, sizeof(list) - used, "%s%s",
				 i == 0         ? ""
				 : words[i + 1] ? ", "
						: " or ",
				 words[i]);
	}
	if (suggestion.best)
		return problem_set(problem, -EINVAL, "'%.64s' is not one of %s; did you mean %s?", value, list,
				   suggestion.best);
	return problem_set(problem, -EINVAL, "'%.64s' is not known; use %s", value, list);
}

static int set_each(option_setter *set, struct options *options, const struct option_row *row, const char *list,
		    struct problem *problem)
{
	list += strspn(list, LIST_SEPARATORS);
	if (!*list)
		return problem_set(problem, -EINVAL, "the list is empty; give %s", row->value_name);

	for (; *list; list += strspn(list, LIST_SEPARATORS)) {
		size_t length = strcspn(list, LIST_SEPARATORS);
		CLEANUP(free) char *item = strndup(list, length);
		int err = item ? set(options, row, item, problem) : -ENOMEM;
		if (err)
			return err;
		list += length;
	}
	return 0;
}

bool option_means_off(const char *value)
{
	return find_word(off_words, value) >= 0;
}

int option_set_switch(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	bool on = find_word(on_words, value) >= 0;
	if (!on && !option_means_off(value))
		return problem_set(problem, -EINVAL, "'%.64s' is neither on nor off; use yes or no", value);
	*FIELD(bool) = on;
	return 0;
}

int option_set_action(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	if (find_word(on_words, value) < 0)
		return problem_set(problem, -EINVAL, "it takes no value; leave out '%.64s'", value);
	options->action = row->constant;
	return 0;
}

int option_set_number(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	uint64_t number = 0;
	int err = units_parse_count(value, &number);
	if (err || number < row->min || number > row->max)
		return problem_set(problem, -EINVAL, "'%.64s' is %s; use a whole number from %" PRIu64 " to %" PRIu64,
				   value, err == -EINVAL ? "malformed" : "out of range", row->min, row->max);
	*FIELD(uint64_t) = number;
	return 0;
}

int option_set_rate(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	size_t length = strspn(value, "0123456789");
	if (length == 0 || strcasecmp(value + length + strspn(value + length, " "), "Hz") != 0)
		return option_set_number(options, row, value, problem);

	CLEANUP(free) char *digits = strndup(value, length);
	return digits ? option_set_number(options, row, digits, problem) : -ENOMEM;
}

struct measure {
	int (*parse)(const char *text, uint64_t *ret);
	struct quantity (*format)(uint64_t value);
	const char *name, *examples;
};

static int set_measure(const struct measure *measure, uint64_t *field, const struct option_row *row, const char *value,
		       struct problem *problem)
{
	uint64_t amount = 0;
	int err = measure->parse(value, &amount);
	if (err == -EINVAL)
		return problem_set(problem, err, "'%.64s' is not a %s; write it like %s", value, measure->name,
				   measure->examples);
	if (err || amount > row->max)
		return problem_set(problem, -EINVAL, "%.64s is too much; use at most %s", value,
				   measure->format(row->max).text);
	if (amount < row->min)
		return problem_set(problem, -EINVAL, "%.64s is too little; use at least %s", value,
				   measure->format(row->min).text);
	*field = amount;
	return 0;
}

int option_set_duration(struct options *options, const struct option_row *row, const char *value,
			struct problem *problem)
{
	static const struct measure duration = { units_parse_duration, units_duration, "duration",
						 "500ms, 30s, 5m, 2h or 7d" };
	return set_measure(&duration, FIELD(uint64_t), row, value, problem);
}

int option_set_microseconds(struct options *options, const struct option_row *row, const char *value,
			    struct problem *problem)
{
	uint64_t amount = 0;
	if (units_parse_count(value, &amount) == 0) {
		/* BCC's default for the longest wait is the largest number. */
		*FIELD(uint64_t) = amount > UINT64_MAX / NS_PER_US ? UINT64_MAX : amount * NS_PER_US;
		return 0;
	}
	if (!*value || !isalpha((unsigned char)value[strlen(value) - 1]) || units_parse_duration(value, &amount))
		return problem_set(problem, -EINVAL,
				   "'%.64s' is not a duration; give whole microseconds, or a unit as in 5ms", value);
	*FIELD(uint64_t) = amount;
	return 0;
}

int option_set_size(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	static const struct measure size = { units_parse_size, units_size, "size", "4096, 64K, 500M or 1.5G" };
	return set_measure(&size, FIELD(uint64_t), row, value, problem);
}

int option_set_ring_size(struct options *options, const struct option_row *row, const char *value,
			 struct problem *problem)
{
	int err = option_set_size(options, row, value, problem);
	if (err)
		return err;

	uint64_t power_of_two = row->min;
	while (power_of_two < *FIELD(uint64_t))
		power_of_two *= 2;
	*FIELD(uint64_t) = power_of_two;
	return 0;
}

int option_set_percent(struct options *options, const struct option_row *row, const char *value,
		       struct problem *problem)
{
	char *end = NULL;
	double percent = strtod(value, &end);
	bool plain = end == value + strspn(value, "0123456789.");

	end += strspn(end, " ");
	if (!plain || strcmp(end, *end ? "%" : "") != 0 || percent <= 0 || percent > 100)
		return problem_set(problem, -EINVAL,
				   "'%.64s' is not a percentage above 0 and up to 100; write it like 0.5 or 2%%",
				   value);
	*FIELD(double) = percent;
	return 0;
}

int option_set_choice(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	int index = choose(row->choices, value, problem);
	if (index < 0)
		return index;
	*FIELD(unsigned) = index;
	return 0;
}

static int keep_text(struct options *options, const struct option_row *row, const char *value, struct problem *problem,
		     const char **ret)
{
	if (!*value)
		return problem_set(problem, -EINVAL, "the value is empty; give %s", row->value_name);
	if (strlen(value) >= PATH_MAX)
		return problem_set(problem, -EINVAL, "the value is too long; use fewer than %d bytes", PATH_MAX);

	const char *kept = intern_string(&options->strings, value);
	if (!kept)
		return -ENOMEM;
	*ret = kept;
	return 0;
}

static int keep_path(struct options *options, const struct option_row *row, const char *value, struct problem *problem,
		     const char **ret)
{
	if (value[0] == '~')
		return problem_set(problem, -EINVAL, "only a shell expands the ~ in '%.200s'; write the whole path",
				   value);
	return keep_text(options, row, value, problem, ret);
}

int option_set_path(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	return keep_path(options, row, value, problem, FIELD(const char *));
}

int option_add_path(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	const char *path = NULL;
	int err = keep_path(options, row, value, problem, &path);
	return err ? err : ARRAY_PUSH(*FIELD(options_texts), path);
}

int option_set_alloc(struct options *options, UNUSED const struct option_row *row, const char *value,
		     struct problem *problem)
{
	if (option_means_off(value))
		options->alloc = OPTIONS_ALLOC_OFF;
	else if (find_word(on_words, value) >= 0 || strcasecmp(value, "all") == 0)
		options->alloc = OPTIONS_ALLOC_ALL;
	else if (strcasecmp(value, "live") == 0)
		options->alloc = OPTIONS_ALLOC_LIVE;
	else
		return problem_set(problem, -EINVAL, "'%.64s' is not known; use live, or no value for all", value);
	options->kinds[KIND_ALLOC] = options->alloc != OPTIONS_ALLOC_OFF;
	return 0;
}

int option_set_event(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	if (options->event && strcmp(options->event, value) != 0)
		return problem_set(problem, -EINVAL, "one event is counted at a time; keep either %.64s or %.64s",
				   options->event, value);
	options->kinds[KIND_EVENT] = true;
	return keep_text(options, row, value, problem, &options->event);
}

static int add_id(struct options *options, UNUSED const struct option_row *row, const char *value,
		  struct problem *problem)
{
	uint64_t id = 0;
	if (units_parse_count(value, &id) || id == 0 || id > MAX_PID)
		return problem_set(problem, -EINVAL,
				   "'%.64s' is not an ID; give a number from 1 to %d, as ps or pgrep prints it", value,
				   MAX_PID);

	ARRAY_FOREACH(known, options->ids)
		if (*known == (pid_t)id)
			return 0;
	if (options->ids.count == OPTIONS_MAX_IDS)
		return problem_set(problem, -EINVAL, "at most %d IDs fit; use --cgroup for more", OPTIONS_MAX_IDS);
	return ARRAY_PUSH(options->ids, (pid_t)id);
}

int option_add_ids(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	options->target = row->constant;
	return set_each(add_id, options, row, value, problem);
}

int option_set_named_target(struct options *options, const struct option_row *row, const char *value,
			    struct problem *problem)
{
	if (options->target_value && strcmp(options->target_value, value) != 0)
		return problem_set(problem, -EINVAL,
				   "only one can be followed; name a cgroup above both, and split it with --group-by");

	const char *slash = strchr(value, '/');
	if (row->constant == OPTIONS_TARGET_POD && (!slash || slash == value || !slash[1] || strchr(slash + 1, '/')))
		return problem_set(problem, -EINVAL,
				   "'%.200s' is not a namespace and a name; write it like default/web-0", value);

	options->target = row->constant;
	return keep_text(options, row, value, problem, &options->target_value);
}

static int add_state_mask(struct options *options, const char *value, struct problem *problem)
{
	char *end = NULL;
	unsigned long mask = strtoul(value, &end, strncasecmp(value, "0x", strlen("0x")) == 0 ? 16 : 10);
	unsigned states = (mask == 0 ? OPTIONS_STATE_RUNNABLE : 0) |
			  (mask & TASK_INTERRUPTIBLE ? OPTIONS_STATE_SLEEPING : 0) |
			  (mask & TASK_UNINTERRUPTIBLE ? OPTIONS_STATE_UNINTERRUPTIBLE : 0) |
			  (mask & TASK_STOPPED_OR_TRACED ? OPTIONS_STATE_STOPPED : 0);

	if (*end || !states || mask > UINT32_MAX)
		return problem_set(
			problem, -EINVAL,
			"'%.64s' selects no state; add up 1 (sleeping), 2 (uninterruptible) and 4 (stopped), or use 0 (runnable)",
			value);
	options->states |= states;
	return 0;
}

static int add_state(struct options *options, UNUSED const struct option_row *row, const char *value,
		     struct problem *problem)
{
	if (isdigit((unsigned char)value[0]))
		return add_state_mask(options, value, problem);

	int index = find_word(state_letters, value);
	if (index < 0)
		index = choose(state_names, value, problem);
	if (index < 0)
		return index;
	options->states |= 1u << index;
	return 0;
}

int option_add_states(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	return set_each(add_state, options, row, value, problem);
}

static int add_group(struct options *options, UNUSED const struct option_row *row, const char *value,
		     struct problem *problem)
{
	int index = choose(label_names, value, problem);
	if (index < 0)
		return index;

	ARRAY_FOREACH(known, options->group_by)
		if (*known == label_names[index])
			return 0;
	return ARRAY_PUSH(options->group_by, label_names[index]);
}

int option_add_groups(struct options *options, const struct option_row *row, const char *value, struct problem *problem)
{
	return strcasecmp(value, "none") == 0 ? 0 : set_each(add_group, options, row, value, problem);
}
