#include "profile/condition.h"

#include <ctype.h>
#include <string.h>

#include "profile/grouping.h"
#include "profile/labels.h"

#define PATTERN_FLAGS (REG_EXTENDED | REG_NOSUB)
#define MAX_MESSAGE 256
#define MAX_SIMPLE_LENGTH 200
/* The C library compiles a repeat by copying what is repeated, so nested ones multiply. */
#define MAX_SIMPLE_REPEATS 6

static bool is_simple(const char *pattern)
{
	size_t repeats = 0;

	for (const char *at = pattern; *at; at++) {
		repeats += *at == '+' || *at == '*';
		if (*at == '{' || (*at == '\\' && isdigit((unsigned char)at[1])))
			return false;
	}
	return repeats <= MAX_SIMPLE_REPEATS && strlen(pattern) <= MAX_SIMPLE_LENGTH;
}

static int check_pattern(const char *pattern, bool from_stranger, struct problem *problem)
{
	char message[MAX_MESSAGE];
	regex_t compiled;

	if (from_stranger && !is_simple(pattern))
		return problem_set(
			problem, -EINVAL,
			"a pattern here may have %d characters and %d repeats, and no braces or back references",
			MAX_SIMPLE_LENGTH, MAX_SIMPLE_REPEATS);
	int err = regcomp(&compiled, pattern, PATTERN_FLAGS);
	if (!err) {
		regfree(&compiled);
		return 0;
	}
	regerror(err, &compiled, message, sizeof(message));
	return problem_set(problem, -EINVAL,
			   "not a POSIX extended regular expression (%s); put \\ before ( [ + * to match them",
			   message);
}

int condition_parse(const char *text, bool from_stranger, struct condition *ret, struct problem *problem)
{
	size_t length = strcspn(text, "=~");
	struct condition condition = { .value = text + length + 1,
				       .is_pattern = text[length] == '~',
				       .is_negated = length && text[length - 1] == '!' };
	size_t key_length = length - condition.is_negated;

	if (!text[length] || !key_length || key_length >= sizeof(condition.key))
		return problem_set(problem, -EINVAL, "give " CONDITION_FORMS ", such as process=redis-server");
	memcpy(condition.key, text, key_length);

	int err = condition.is_pattern ? check_pattern(condition.value, from_stranger, problem) : 0;
	if (!err)
		*ret = condition;
	return err;
}

const char *condition_operator(const struct condition *condition)
{
	return (condition->is_pattern ? "!~" : "!=") + !condition->is_negated;
}

bool condition_is_on_host(const struct condition *condition)
{
	return strcmp(condition->key, label_names[LABEL_HOST]) == 0;
}

void census_release_cleanup(struct census *census)
{
	for (size_t i = 0; i < CENSUS_MAX_CONDITIONS; i++)
		intern_release(&census->entries[i].values);
}

static void census_note(struct census *census, size_t index, const char *value, bool is_met)
{
	if (!census || index >= CENSUS_MAX_CONDITIONS)
		return;

	struct census_entry *entry = &census->entries[index];
	pthread_mutex_lock(&census->lock);
	entry->was_seen = true;
	entry->was_met |= is_met;
	if (!entry->was_met && value[0] && intern_count(&entry->values) < CENSUS_MAX_VALUES)
		intern_string(&entry->values, value);
	pthread_mutex_unlock(&census->lock);
}

int matcher_init(struct matcher *matcher, const struct condition *conditions, size_t count, struct census *census)
{
	*matcher = (struct matcher){ .conditions = conditions, .census = census };
	if (count && !(matcher->patterns = calloc(count, sizeof(*matcher->patterns))))
		return -ENOMEM;
	for (size_t i = 0; i < count; matcher->count = ++i)
		if (conditions[i].is_pattern && regcomp(&matcher->patterns[i], conditions[i].value, PATTERN_FLAGS))
			return -ENOMEM;
	return 0;
}

void matcher_release_cleanup(struct matcher *matcher)
{
	for (size_t i = 0; i < matcher->count; i++)
		if (matcher->conditions[i].is_pattern)
			regfree(&matcher->patterns[i]);
	free(matcher->patterns);
}

static bool is_met(const struct matcher *matcher, size_t index, const char *value)
{
	const struct condition *condition = &matcher->conditions[index];
	bool matches = condition->is_pattern ? regexec(&matcher->patterns[index], value, 0, NULL, 0) == 0
					     : strcmp(condition->value, value) == 0;

	census_note(matcher->census, index, value, matches != condition->is_negated);
	return matches != condition->is_negated;
}

/* Whether it is met, or another that may stand in for it. */
static bool is_satisfied(const struct matcher *matcher, size_t index, const char *value)
{
	const struct condition *conditions = matcher->conditions;
	bool satisfied = is_met(matcher, index, value);

	for (size_t i = 0; i < matcher->count && !satisfied && !conditions[index].is_negated; i++)
		satisfied = i != index && !conditions[i].is_negated &&
			    strcmp(conditions[i].key, conditions[index].key) == 0 && is_met(matcher, i, value);
	return satisfied;
}

bool matcher_accepts(const struct matcher *matcher, const struct profile *profile, uint32_t labels)
{
	bool accepted = true;

	/* No early exit, so that the census sees every label. */
	for (size_t i = 0; i < matcher->count; i++)
		accepted &= is_satisfied(matcher, i, grouping_label(profile, labels, matcher->conditions[i].key) ?: "");
	return accepted;
}

bool matcher_accepts_host(const struct matcher *matcher, const char *host)
{
	for (size_t i = 0; i < matcher->count; i++)
		if (condition_is_on_host(&matcher->conditions[i]) && !is_satisfied(matcher, i, host))
			return false;
	return true;
}
