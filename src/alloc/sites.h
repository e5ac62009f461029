/* Which instructions of a file --alloc probes. */
#pragma once

#include "kernel/uprobes.h"
#include "object/object.h"

/* -ENOENT if the file has no allocator. Any other error means that its code could not be followed, so that nested calls
 * could not be told from the program's own. */
int allocator_sites_find(struct object *object, bool is_live, struct uprobe_sites *ret);
