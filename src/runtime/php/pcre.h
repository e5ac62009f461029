/* Steps out of a regular expression that PCRE has compiled. */
#pragma once

#include "runtime/runtime.h"

/* As the runtime's `step`. `php` is PHP's own file, which may hold a copy of PCRE. */
enum unwind_step php_pcre_step(struct runtime_instance *instance, const struct unwind_input *input,
			       const struct cursor *cursor, const struct object *php, struct unwind_caller *ret);
