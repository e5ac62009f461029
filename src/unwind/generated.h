/* The step out of code that has no rules, such as a JIT's. It goes by the frame pointer. Where the code has not set
 * that up, the pointer is still some caller's, and following it would leave frames out with no sign of it. So the step
 * is taken only with evidence that this frame owns the pointer. */
#pragma once

#include "unwind/cursor.h"
#include "unwind/walk.h"

/* WALK_ON with the rule for the newest frame, or why there is none. It asks objects for rules, so walk->rule is no
 * longer valid afterwards. */
enum unwind_end generated_find_rule(const struct walk *walk, const struct cursor *cursor, struct rule *ret);
