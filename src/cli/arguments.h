/* Splits a command line into options and other words, for both programs. Each words its own messages.
 *
 * It reads --name, --name=VALUE, --name VALUE, -l, -lVALUE, -l VALUE and bundles such as -df.
 * Not getopt_long: that keeps global state, which a reload would trip over, and accepts any prefix of a name, so a
 * misspelling could pass and a new option could break an old script. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARGUMENT_NAME_BYTES 64

/* What the parser needs to know of an option. */
struct spelling {
	const char *name;
	/* Each of them is a short form. They need not end in a NUL. */
	const char *letters;
	size_t letter_count;
	bool takes_value;
	/* The program's own row. */
	const void *row;
};

struct syntax {
	/* The table's options, by number. Past the last one, the name is NULL. */
	struct spelling (*spelling_at)(const void *table, size_t index);
	const void *table;
	/* --no-NAME is NAME with the value "no", for an option that needs no value. */
	bool has_negations;
	/* For values that are free text, such as patterns: a value may begin with one dash, and all that follows a
	 * letter is its value. Otherwise slips are caught: in `-o $UNSET -v` the value is missing, -offcpu is not `-o
	 * ffcpu`, the = in -o=DIR is dropped, and -5 is a number. */
	bool has_free_values;
};

/* Set the first three, and leave the rest zero. */
struct arguments {
	struct syntax syntax;
	char *const *next;
	char *const *end;
	/* What is left of a bundle. */
	const char *letters;
};

enum argument_type {
	ARGUMENT_OPTION,
	ARGUMENT_UNKNOWN_OPTION,
	ARGUMENT_WORD,
	/* "--". The words from arguments->next on are the caller's to take. */
	ARGUMENT_END_OF_OPTIONS,
};

struct argument {
	enum argument_type type;
	/* The whole word of the command line. */
	const char *word;
	/* Of an option. The value is NULL if none was given, even where one is needed. */
	const void *row;
	const char *value;
	/* Of an unknown option: as it was typed, without dashes or a value. */
	char name[ARGUMENT_NAME_BYTES];
};

/* False at the end. */
bool arguments_next(struct arguments *arguments, struct argument *ret);

/* The name of the option that was probably meant, or NULL. */
const char *syntax_suggest(const struct syntax *syntax, const char *typed);
