#include "cli/arguments.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/suggest.h"

#define NEGATION "no-"

static struct spelling find_name(const struct syntax *syntax, const char *name)
{
	for (size_t i = 0;; i++) {
		struct spelling spelling = syntax->spelling_at(syntax->table, i);
		if (!spelling.name || strcmp(spelling.name, name) == 0)
			return spelling;
	}
}

static struct spelling find_letter(const struct syntax *syntax, char letter)
{
	for (size_t i = 0;; i++) {
		struct spelling spelling = syntax->spelling_at(syntax->table, i);
		if (!spelling.name || memchr(spelling.letters, letter, spelling.letter_count))
			return spelling;
	}
}

static bool is_negative_number(const struct syntax *syntax, const char *word)
{
	return !syntax->has_free_values && word[0] == '-' && isdigit((unsigned char)word[1]);
}

static bool can_be_value(const struct syntax *syntax, const char *word)
{
	return syntax->has_free_values ? !text_starts_with(word, "--")
				       : word[0] != '-' || is_negative_number(syntax, word);
}

static void take_option(struct arguments *arguments, struct spelling spelling, const char *value, struct argument *ret)
{
	if (!value && spelling.takes_value && arguments->next < arguments->end &&
	    can_be_value(&arguments->syntax, *arguments->next))
		value = *arguments->next++;
	ret->type = spelling.name ? ARGUMENT_OPTION : ARGUMENT_UNKNOWN_OPTION;
	ret->row = spelling.row;
	ret->value = value;
}

static void take_long(struct arguments *arguments, struct argument *ret)
{
	const struct syntax *syntax = &arguments->syntax;
	const char *equals = strchr(ret->word, '='), *value = equals ? equals + 1 : NULL;
	struct spelling spelling = find_name(syntax, ret->name);

	if (!spelling.name && !value && syntax->has_negations && text_starts_with(ret->name, NEGATION)) {
		struct spelling negated = find_name(syntax, ret->name + strlen(NEGATION));
		if (!negated.takes_value)
			spelling = negated;
		value = "no";
	}
	take_option(arguments, spelling, value, ret);
}

static void take_letter(struct arguments *arguments, const char *letter, struct argument *ret)
{
	struct spelling spelling = find_letter(&arguments->syntax, *letter);
	const char *rest = letter[1] ? letter + 1 : NULL;

	arguments->letters = spelling.name && !spelling.takes_value ? rest : NULL;
	if (rest && *rest == '=' && !arguments->syntax.has_free_values)
		rest++;
	take_option(arguments, spelling, spelling.takes_value ? rest : NULL, ret);
}

bool arguments_next(struct arguments *arguments, struct argument *ret)
{
	const struct syntax *syntax = &arguments->syntax;

	if (!arguments->letters && arguments->next == arguments->end)
		return false;

	const char *word = arguments->letters ? arguments->next[-1] : *arguments->next++;
	*ret = (struct argument){ .type = ARGUMENT_WORD, .word = word };
	if (word[0] != '-' || !word[1] || is_negative_number(syntax, word))
		return true;

	bool is_long = word[1] == '-';
	const char *name = word + 1 + is_long;
	snprintf(ret->name, sizeof(ret->name), "%.*s", (int)strcspn(name, "="), name);
	if (is_long && !*name)
		ret->type = ARGUMENT_END_OF_OPTIONS;
	else if (is_long)
		take_long(arguments, ret);
	else if (!syntax->has_free_values && find_name(syntax, name).name)
		ret->type = ARGUMENT_UNKNOWN_OPTION;
	else
		take_letter(arguments, arguments->letters ?: name, ret);
	return true;
}

const char *syntax_suggest(const struct syntax *syntax, const char *typed)
{
	struct suggestion suggestion = { .typed = typed };
	const char *name;

	for (size_t i = 0; (name = syntax->spelling_at(syntax->table, i).name); i++)
		suggestion_offer(&suggestion, name);
	return suggestion.best;
}
