/* What a profile's weights mean and what they rest on. Plain data: copy it by assignment; zero means "not known". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/kinds.h"
#include "base/log.h"
#include "base/units.h"

enum unit {
	/* A bare folded file does not say what it counts. */
	UNIT_UNKNOWN,
	UNIT_SAMPLES,
	UNIT_MICROSECONDS,
	UNIT_NANOSECONDS,
	UNIT_BYTES,
	UNIT_OCCURRENCES,
	UNIT_COUNT,
};

const char *unit_name(enum unit unit);
/* UNIT_UNKNOWN if there is none of that name. */
enum unit unit_find(const char *name);

struct kind_info {
	/* As in file names and after --kind. */
	const char *name;
	const char *title;
	/* What it counts, unless the profile names an event. */
	const char *event;
	/* The unit of the daemon's files. */
	enum unit unit;
	const char *pprof_type;
	const char *pprof_unit;
};

const struct kind_info *kind_info(enum kind kind);
/* KIND_UNKNOWN if there is none of that name. */
enum kind kind_find(const char *name);

#define DESCRIPTION_TEXT_SIZE 256
#define DESCRIPTION_MAX_DECIMALS 9

struct description {
	enum kind kind;
	enum unit unit;
	/* Weights are in units of 10^-decimals. Above 0 only for folded text with fractional counts. */
	uint32_t decimals;
	uint32_t rate_hz;
	/* The time that one sample stands for. If 0, it follows from rate_hz. */
	uint64_t period_ns;
	/* Events between two samples, where sampling is by count. */
	uint64_t period_events;
	uint64_t start_ns;
	uint64_t end_ns;
	/* The time observed: less than end - start when windows are missing, more when hosts are summed. */
	uint64_t duration_ns;
	/* --since or --until cut this out of a longer recording, so its length says nothing of the work done. */
	bool is_excerpt;
	/* It covers more than the period that was asked for, since its samples are not timed that finely. */
	bool is_widened;
	/* Some of it has given up its seconds, threads and light stacks; see store/thinning. */
	bool is_thinned;
	/* The weights are a state at end_ns, as memory in use is, and not a sum over the period. */
	bool is_level;
	/* Of a level: how much its total has risen since that time, if an earlier level was read. */
	double growth;
	uint64_t growth_since_ns;
	/* Of nanoseconds that were summed from samples of several rates: the shortest of their periods. */
	uint64_t shortest_period_ns;
	/* Shares of the weight, 0 to 1, with a whole stack and with named frames. */
	bool has_quality;
	double whole_share;
	double named_share;
	/* Frames are shown with their file and line. */
	bool lines;
	char event[DESCRIPTION_TEXT_SIZE];
	char host[DESCRIPTION_TEXT_SIZE];
	/* "host", "pid", "command" and so on, as in a window's JSON. */
	char target_type[DESCRIPTION_TEXT_SIZE];
	char target[DESCRIPTION_TEXT_SIZE];
	/* Labels that become root frames, as in "process,thread". */
	char group_by[DESCRIPTION_TEXT_SIZE];
	/* Once they have become frames, as in folded text: how many there are. */
	uint32_t label_frames;
};

/* Copies into one of the texts above, cut to fit and made printable. NULL empties it. */
void description_set_text(char field[DESCRIPTION_TEXT_SIZE], const char *text);

/* NULL if it is not known, or there are several. */
const char *description_host(const struct description *description);

/* "On-CPU time", "Memory in use". */
const char *description_title(const struct description *description);

/* 10 to the power of `decimals`. */
uint64_t description_weight_per_unit(const struct description *description);

/* Nanoseconds for each unit of weight, or 0 if the weight is not known to be time. */
double description_ns_per_weight(const struct description *description);

/* Whether a weight is a number of samples, and so has a sampling error. Bare whole counts are taken to be. */
bool description_counts_samples(const struct description *description);

/* A weight in real units: "1.25 s", "3.2 MiB", "12,345". */
struct quantity description_format_weight(const struct description *description, double weight);
struct quantity description_format_count(double count);

struct description_line {
	char text[4 * DESCRIPTION_TEXT_SIZE];
};

/* "2026-12-25 07:40:00 UTC", with milliseconds if they are not 0. */
struct quantity description_format_time(uint64_t time_ns);

/* "+1.5 MiB in the 2 min before", or "" if no growth is known. */
struct description_line description_format_growth(const struct description *description);

/* What is known of event, rate, period, host and stack quality, in one line. May be empty. */
struct description_line description_summary(const struct description *description);

/* The description of a sum, from those of its parts and their total weights. Returns -EINVAL if they measure
 * different things. Parts sampled at different rates are summed in nanoseconds. */
int description_combine(const struct description *first, uint64_t first_total, const struct description *second,
			uint64_t second_total, struct description *ret, struct problem *problem);

/* The factor that turns a weight of `from` into one of `to`, which description_combine() made from it. */
long double description_factor(const struct description *from, const struct description *to);
