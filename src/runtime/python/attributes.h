/* Reads an attribute of a Python object, from wherever that release keeps the attributes of instances. */
#pragma once

#include "runtime/python/reader.h"

/* False if the object has no attribute of that name, or it is no string. */
bool python_read_text_attribute(struct target_reader *memory, const struct python_process *process,
				const struct python_version *version, uint64_t object, const char *name,
				struct python_text *ret);
