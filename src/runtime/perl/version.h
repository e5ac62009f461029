/* The releases of Perl 5 whose frames can be read. Odd ones are for development, and may differ. */
#pragma once

#include "runtime/perl/layout.h"

#define PERL_FIRST_RELEASE 32
#define PERL_LAST_RELEASE 44

static inline struct perl_layout perl_layout_of(unsigned release)
{
	/* The newest first. Each row serves from its release on. */
	static const struct {
		unsigned first;
		struct perl_layout layout;
	} rows[] = {
		{ 36,
		  { .interpreter_statement = 208,
		    .interpreter_values = 216,
		    .interpreter_stack = 224,
		    .has_extra_in_body = 1 } },
		{ 34, { .interpreter_statement = 208, .interpreter_values = 216, .interpreter_stack = 224 } },
		{ 0, { .interpreter_statement = 224, .interpreter_values = 232, .interpreter_stack = 240 } },
	};
	unsigned row = 0;

	while (rows[row].first > release)
		row++;
	return rows[row].layout;
}
