/* DWARF's stack machine, as far as call frame information may use it. */
#pragma once

#include "unwind/cursor.h"

/* Safe on any operations: it ends, and reads only the cursor's registers and stack. */
enum fault expression_evaluate(const struct cursor *cursor, const struct rule_op *ops, size_t count, uint64_t *ret);
