/* Makes a struct, and the table by which it is written as JSON, read back and merged, from one list of fields.
 *
 * A row of such a list is FIELD(type, name, merge, shown). The name is that of the member and of the JSON key.
 *
 *   type   COUNT         uint64_t
 *          REAL          double
 *          FLAG          bool
 *          TEXT          const char *, which may be NULL; it is a literal, or lies in the `texts` of the calls below
 *          TEXTS         struct texts, a JSON list
 *          NOTES         struct notes, a JSON list
 *          COUNTS        struct counts, a JSON object of whole numbers
 *          OBJECT(tag)   struct tag, which has a list of its own
 *          LIST(tag)     an ARRAY of them. Items with the same first field, a TEXT, are merged with each other
 *          KINDS(tag)    one of them for each enum kind. Their first field is a FLAG: whether the kind is there
 *
 *   merge  what two windows that become one keep:
 *          FIRST, LAST   the earlier's or the later's value
 *          SAME          the value of both: windows that differ in it are not merged
 *          SUM           the sum; of lists and objects, both merged
 *          MAX           the larger value; of flags, either
 *          MEAN          the mean, weighted by the struct's WEIGHT field, or failing that by time
 *          WEIGHT        the sum
 *
 *   shown  when the key is written:
 *          ALWAYS, NEVER
 *          IF_SET        unless it is zero, NULL or empty; an object, unless nothing in it is written
 *          WITH(flag)    if that FLAG of the same struct is set. Reading the key sets the flag
 */
#pragma once

#include <stddef.h>

#include "abi/kinds.h"
#include "base/json.h"
#include "base/notes.h"

struct texts {
	const char **items;
	size_t count;
	size_t capacity;
};

struct named_count {
	const char *name;
	uint64_t count;
};

struct counts {
	struct named_count *items;
	size_t count;
	size_t capacity;
};

/* Adds to the count of that name, which is not copied. Past 64 names, the rest are added up under "other". */
int counts_add(struct counts *counts, const char *name, uint64_t amount);
/* 0 if there is none of that name. */
uint64_t counts_get(const struct counts *counts, const char *name);
uint64_t counts_sum(const struct counts *counts);

enum field_type {
	FIELD_COUNT,
	FIELD_REAL,
	FIELD_FLAG,
	FIELD_TEXT,
	FIELD_TEXTS,
	FIELD_NOTES,
	FIELD_COUNTS,
	FIELD_OBJECT,
	FIELD_LIST,
	FIELD_KINDS,
};

enum field_merge {
	MERGE_FIRST,
	MERGE_LAST,
	MERGE_SAME,
	MERGE_SUM,
	MERGE_MAX,
	MERGE_MEAN,
	MERGE_WEIGHT,
};

enum field_shown {
	SHOWN_ALWAYS,
	SHOWN_NEVER,
	SHOWN_IF_SET,
	SHOWN_WITH,
};

struct field {
	const char *key;
	size_t offset;
	enum field_type type;
	enum field_merge merge;
	enum field_shown shown;
	size_t flag_offset;
	const struct schema *(*inner)(void);
};

struct schema {
	const struct field *fields;
	size_t field_count;
	size_t object_size;
};

/* A window may be merged without end, so its lists must not grow without end. */
#define SCHEMA_MAX_LIST_ITEMS 256

/* Frees what the object holds, but not its texts. */
void schema_release(const struct schema *schema, void *object);

int schema_write(const struct schema *schema, const void *object, json_t **ret);

/* Fills a zeroed object. A key that is missing, unknown or of another type is passed over. */
int schema_read(const struct schema *schema, const json_t *json, struct intern *texts, void *object);

/* Fills a zeroed object. */
int schema_copy(const struct schema *schema, void *into, const void *from, struct intern *texts);

/* Whether the two agree in every field that is marked SAME. */
bool schema_can_merge(const struct schema *schema, const void *earlier, const void *later);

/* later_share is the later's part of the time, 0 to 1. After a failure `into` is fit only to be released. */
int schema_merge(const struct schema *schema, void *into, const void *later, double later_share, struct intern *texts);

/* In a struct's body: FIELDS(SCHEMA_MEMBER). */
#define SCHEMA_MEMBER(type, name, merge, shown) MEMBER_##type name;
#define MEMBER_COUNT uint64_t
#define MEMBER_REAL double
#define MEMBER_FLAG bool
#define MEMBER_TEXT const char *
#define MEMBER_TEXTS struct texts
#define MEMBER_NOTES struct notes
#define MEMBER_COUNTS struct counts
#define MEMBER_OBJECT(tag) struct tag
#define MEMBER_LIST(tag) ARRAY(struct tag)
#define MEMBER_KINDS(tag) __typeof__(struct tag[KIND_COUNT])

/* Defines TAG_schema(), which gives the table of `struct TAG`. */
#define DEFINE_SCHEMA(tag, FIELDS)                                                                                     \
	static inline const struct schema *tag##_schema(void)                                                          \
	{                                                                                                              \
		typedef struct tag self;                                                                               \
		static const struct field fields[] = { FIELDS(SCHEMA_ROW) };                                           \
		static const struct schema schema = { fields, LENGTH(fields), sizeof(self) };                          \
		return &schema;                                                                                        \
	}

/* Both the struct and its table. */
#define DEFINE_STRUCT(tag, FIELDS)                                                                                     \
	struct tag {                                                                                                   \
		FIELDS(SCHEMA_MEMBER)                                                                                  \
	};                                                                                                             \
	DEFINE_SCHEMA(tag, FIELDS)

#define SCHEMA_ROW(of_type, name, how, when)                                                                           \
	{ .key = #name, .offset = offsetof(self, name), ROW_##of_type, .merge = MERGE_##how, ROW_##when },
#define ROW_COUNT .type = FIELD_COUNT
#define ROW_REAL .type = FIELD_REAL
#define ROW_FLAG .type = FIELD_FLAG
#define ROW_TEXT .type = FIELD_TEXT
#define ROW_TEXTS .type = FIELD_TEXTS
#define ROW_NOTES .type = FIELD_NOTES
#define ROW_COUNTS .type = FIELD_COUNTS
#define ROW_OBJECT(tag) .type = FIELD_OBJECT, .inner = tag##_schema
#define ROW_LIST(tag) .type = FIELD_LIST, .inner = tag##_schema
#define ROW_KINDS(tag) .type = FIELD_KINDS, .inner = tag##_schema
#define ROW_ALWAYS .shown = SHOWN_ALWAYS
#define ROW_NEVER .shown = SHOWN_NEVER
#define ROW_IF_SET .shown = SHOWN_IF_SET
#define ROW_WITH(flag) .shown = SHOWN_WITH, .flag_offset = offsetof(self, flag)
