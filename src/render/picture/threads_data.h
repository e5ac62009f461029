/* The threads, stacks and slices of the lanes; web/types.js describes them as part of ThreadsData. */
#pragma once

#include "events/events.h"
#include "render/picture/markup.h"

/* As further members of an object that has some. Times count from origin_ns. */
int threads_write_members(const struct events *events, uint64_t origin_ns, struct markup_json *json);
