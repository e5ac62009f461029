/* What the answers to the page have in common. */
#pragma once

#include "base/json.h"
#include "render/picture/flame.h"
#include "serve/request.h"

/* It takes over the value, which may be NULL. */
int answer_json(struct request *request, json_t *value);

void answer_note_kinds(const struct metadata *metadata, bool kinds[KIND_COUNT]);

/* See KindName in web/types.js. NULL when out of memory. */
json_t *answer_kinds(const bool kinds[KIND_COUNT]);

/* The query's filters in words. */
void answer_note_filters(const struct query *query, struct flame_options *options);

/* Fails the request, and says why its query has kept no samples. The filter may have a census. */
int answer_nothing(struct request *request, const struct query *query);

/* Says which windows the request could not read, or is NULL. It lives in `room`. */
const char *answer_left_out(const struct request *request, struct description_line *room);
