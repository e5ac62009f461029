/* A window's JSON. What was read from disk may lack any key, or hold any type under it. */
#pragma once

#include "base/json.h"
#include "profile/description.h"

/* 0 unless the object has a whole number of 0 or more there. */
uint64_t metadata_count(const json_t *object, const char *key);

/* The figures of one kind, or NULL if the window did not record it. */
json_t *metadata_kind(const json_t *metadata, enum kind kind);

/* What the kind's weights mean. group_by is as recorded. */
struct description metadata_describe(const json_t *metadata, enum kind kind);

/* The metadata of one window made from two. */
int metadata_merge(const json_t *earlier, const json_t *later, json_t **ret);

/* Counts weight that is already in the kind's total as lost. */
int metadata_add_lost(json_t *metadata, enum kind kind, const char *cause, uint64_t weight);

/* Unless it is there already. */
int metadata_add_note(json_t *metadata, const char *note);
