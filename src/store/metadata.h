/* What a window says of itself, and its JSON file. docs/files.md gives the meaning of each key.
 * To add a key, add a row to one of the lists here; store/schema.h explains the columns. */
#pragma once

#include "profile/description.h"
#include "store/schema.h"

#define WINDOW_FORMAT 1

/* clang-format off */
#define KIND_METADATA_FIELDS(FIELD)                                                                                    \
	FIELD(FLAG, is_on, MAX, NEVER)                                                                                 \
	FIELD(TEXT, unit, FIRST, ALWAYS)                                                                               \
	FIELD(COUNT, step_samples, MAX, IF_SET)                                                                        \
	FIELD(COUNT, step_us, MAX, IF_SET)                                                                             \
	FIELD(COUNT, kernel_step_us, MAX, IF_SET)                                                                      \
	FIELD(COUNT, step_bytes, MAX, IF_SET)                                                                          \
	FIELD(TEXT, event, FIRST, IF_SET)                                                                              \
	FIELD(COUNT, period_ns, MAX, IF_SET)                                                                           \
	FIELD(COUNT, period_events, MAX, IF_SET)                                                                       \
	FIELD(FLAG, has_probes, MAX, NEVER)                                                                            \
	FIELD(FLAG, live, FIRST, WITH(has_probes))                                                                     \
	FIELD(COUNT, total, WEIGHT, ALWAYS)                                                                            \
	FIELD(COUNT, taken, SUM, ALWAYS)                                                                               \
	FIELD(COUNTS, lost, SUM, ALWAYS)                                                                               \
	FIELD(FLAG, has_quality, MAX, NEVER)                                                                           \
	FIELD(REAL, whole_share, MEAN, WITH(has_quality))                                                              \
	FIELD(REAL, named_share, MEAN, WITH(has_quality))                                                              \
	FIELD(REAL, thinned_share, MEAN, IF_SET)                                                                       \
	FIELD(FLAG, has_kernel_count, MAX, NEVER)                                                                      \
	FIELD(COUNT, kernel_cpu_ns, SUM, WITH(has_kernel_count))                                                       \
	FIELD(COUNT, accounted_cpu_ns, SUM, WITH(has_kernel_count))                                                    \
	FIELD(REAL, accounted_share, MEAN, WITH(has_kernel_count))                                                     \
	FIELD(COUNT, kernel_cpu_error_ns, SUM, NEVER)                                                                  \
	FIELD(COUNT, uncounted_samples, SUM, NEVER)                                                                    \
	FIELD(COUNTS, routes, SUM, ALWAYS)                                                                             \
	FIELD(COUNTS, unwind_ends, SUM, ALWAYS)                                                                        \
	FIELD(COUNTS, truncated_by, SUM, ALWAYS)                                                                       \
	FIELD(COUNT, probe_hits, SUM, WITH(has_probes))                                                                \
	FIELD(COUNT, estimated_cost_ns, SUM, WITH(has_probes))
DEFINE_STRUCT(kind_metadata, KIND_METADATA_FIELDS)

#define TARGET_METADATA_FIELDS(FIELD)                                                                                  \
	FIELD(TEXT, type, SAME, ALWAYS)                                                                                \
	FIELD(TEXT, value, SAME, ALWAYS)
DEFINE_STRUCT(target_metadata, TARGET_METADATA_FIELDS)

#define UNNAMED_FILE_FIELDS(FIELD)                                                                                     \
	FIELD(TEXT, file, FIRST, ALWAYS)                                                                               \
	FIELD(COUNT, pid, FIRST, IF_SET)                                                                               \
	FIELD(REAL, weight_share, MEAN, ALWAYS)                                                                        \
	FIELD(TEXT, advice, FIRST, ALWAYS)
DEFINE_STRUCT(unnamed_file, UNNAMED_FILE_FIELDS)

#define DAEMON_METADATA_FIELDS(FIELD)                                                                                  \
	FIELD(COUNT, cpu_ns, SUM, ALWAYS)                                                                              \
	FIELD(COUNT, rss_bytes, MAX, ALWAYS)                                                                           \
	FIELD(COUNT, map_bytes, MAX, ALWAYS)
DEFINE_STRUCT(daemon_metadata, DAEMON_METADATA_FIELDS)

/* The times are those in the names of the first and the last window that were recorded. */
#define THINNED_METADATA_FIELDS(FIELD)                                                                                 \
	FIELD(COUNT, level, MAX, IF_SET)                                                                               \
	FIELD(COUNT, first_window_ns, FIRST, IF_SET)                                                                   \
	FIELD(COUNT, last_window_ns, LAST, IF_SET)
DEFINE_STRUCT(thinned_metadata, THINNED_METADATA_FIELDS)

#define METADATA_FIELDS(FIELD)                                                                                         \
	FIELD(COUNT, format, FIRST, ALWAYS)                                                                            \
	FIELD(TEXT, version, FIRST, ALWAYS)                                                                            \
	FIELD(TEXT, start, FIRST, ALWAYS)                                                                              \
	FIELD(TEXT, end, LAST, ALWAYS)                                                                                 \
	FIELD(COUNT, start_ns, FIRST, ALWAYS)                                                                          \
	FIELD(COUNT, end_ns, LAST, ALWAYS)                                                                             \
	FIELD(TEXT, host, SAME, ALWAYS)                                                                                \
	FIELD(TEXT, kernel, FIRST, ALWAYS)                                                                             \
	FIELD(TEXT, arch, FIRST, ALWAYS)                                                                               \
	FIELD(OBJECT(target_metadata), target, SAME, ALWAYS)                                                           \
	FIELD(TEXT, event, SAME, ALWAYS)                                                                               \
	FIELD(COUNT, rate_hz, SAME, ALWAYS)                                                                            \
	FIELD(TEXT, unwind, SAME, ALWAYS)                                                                              \
	FIELD(TEXT, resume_hook, FIRST, ALWAYS)                                                                        \
	FIELD(TEXTS, group_by, SAME, ALWAYS)                                                                           \
	FIELD(FLAG, lines, SAME, ALWAYS)                                                                               \
	FIELD(KINDS(kind_metadata), kinds, SUM, ALWAYS)                                                                \
	FIELD(NOTES, notes, SUM, ALWAYS)                                                                               \
	FIELD(LIST(unnamed_file), unnamed, SUM, ALWAYS)                                                                \
	FIELD(FLAG, has_daemon, MAX, NEVER)                                                                            \
	FIELD(OBJECT(daemon_metadata), daemon, SUM, WITH(has_daemon))                                                  \
	FIELD(OBJECT(thinned_metadata), thinned, SUM, IF_SET)                                                          \
	FIELD(COUNT, merged, FIRST, IF_SET)
/* clang-format on */

/* What was read from disk may lack any key; that member is then zero or NULL. */
struct metadata {
	METADATA_FIELDS(SCHEMA_MEMBER)
	/* Holds the texts that are not literals. */
	struct intern texts;
};

/* All zeroes. */
int metadata_new(struct metadata **ret);
void metadata_free(struct metadata *metadata);
DEFINE_CLEANUP(struct metadata *, metadata_free)

/* A printable copy that lives as long as the metadata, for a TEXT or a name in COUNTS. NULL without memory. */
const char *metadata_keep(struct metadata *metadata, const char *text);

/* -EBADMSG, with the cause in `problem`, if the stream is not JSON. */
int metadata_read(FILE *stream, struct metadata **ret, struct problem *problem);
int metadata_write(const struct metadata *metadata, FILE *stream);

int metadata_copy(const struct metadata *metadata, struct metadata **ret);

/* Whether both were recorded with the same settings. */
bool metadata_can_merge(const struct metadata *earlier, const struct metadata *later);

/* Whether they can also be one window: the later starts where the earlier ends, and has the same kinds in their units.
 */
bool metadata_follows(const struct metadata *earlier, const struct metadata *later);

/* The metadata of one window made from two. */
int metadata_merge(const struct metadata *earlier, const struct metadata *later, struct metadata **ret);

uint64_t metadata_length_ns(const struct metadata *metadata);

/* What the kind's weights mean. group_by is as recorded. */
struct description metadata_describe(const struct metadata *metadata, enum kind kind);

/* Counts weight that is already in the kind's total as lost. The cause is not copied. */
int metadata_add_lost(struct metadata *metadata, enum kind kind, const char *cause, uint64_t weight);
