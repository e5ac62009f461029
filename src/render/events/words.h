/* What the reports on single events share: times, names of threads, and stacks, as text and as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/activity/site.h"
#include "base/units.h"
#include "events/events.h"
#include "profile/labels.h"

/* "2026-12-25T14:03:07.123Z", which --since and --until take. */
struct quantity event_moment(uint64_t time_ns);

/* As in "shop (worker) 1234": the process, the thread's name if that differs, and the TID. */
void event_write_thread(const struct events *events, uint32_t context, FILE *stream);

/* The site and its nearest callers in the application, as in "audit < handle < main". */
void event_write_site(const struct events *events, struct sites *sites, uint32_t context, FILE *stream);

/* As in "waiting for the lock /srv/ledger". `reason` may also be "running", and `object` may be NULL. */
void event_write_reason(const char *reason, const char *object, FILE *stream);

/* Ends a longer text in "...". */
void event_write_cut(const char *text, size_t max_bytes, FILE *stream);

/* JSON's null where there is none. */
json_t *event_text_json(const char *text);
json_t *event_label_json(const struct events *events, uint32_t context, enum label_id label);

/* Root first. */
json_t *event_stack_json(const struct events *events, uint32_t context);

/* Takes the item over. After a failure the list is NULL. */
json_t *event_append_json(json_t *list, json_t *item);
