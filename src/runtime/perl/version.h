/* The releases of Perl 5 whose frames can be read. Odd ones are for development, and may differ. */
#pragma once

#include "runtime/perl/layout.h"

#define PERL_FIRST_RELEASE 32
#define PERL_LAST_RELEASE 44
#define PERL_RELEASE_WITH_EXTRA_IN_BODY 36

static inline struct perl_layout perl_layout_of(unsigned release)
{
	return (struct perl_layout){ .context_bytes = 104,
				     .context_is_sub = 9,
				     .has_extra_in_body = release >= PERL_RELEASE_WITH_EXTRA_IN_BODY };
}
