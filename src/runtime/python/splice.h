/* Gives a record's frames to the splicer. */
#pragma once

#include "runtime/python/record.h"
#include "runtime/script/splice.h"

/* Replaces the splice's frames and its result. Returns 0 or -ENOMEM. */
int python_splice(struct splice *splice, enum python_style style, struct python_record record);

struct python_frame_item python_frame_of(uint64_t handle);
