/* Asks the helper where the calls of some functions go, and where they end. */
#pragma once

#include "object/object.h"
#include "wire/flow.h"

/* `entries` are the functions' addresses. -E2BIG or -EILSEQ if their code cannot be followed. */
int object_follow_flow(struct object *object, const uint64_t *entries, size_t count, struct flow_facts *ret);
