/* Making one profile from others: summing, filtering, and flattening for reports. */
#pragma once

#include "profile/condition.h"
#include "profile/period.h"

/* A zeroed one keeps everything. */
struct profile_filter {
	/* Unix time; 0 leaves that end open. The ends move outwards as period_widen() says, and a wait that straddles
	 * one gives its overlapping share. */
	uint64_t since_ns;
	uint64_t until_ns;
	/* See struct matcher. A host that is turned away adds no time to the sum. The census may be NULL. */
	const struct condition *where;
	size_t where_count;
	struct census *census;
	/* Keep only stacks with a frame that matches `focus`, and none that matches `ignore`.
	 * A frame is matched with and without its suffix, and the frames of group_by count. */
	const regex_t *focus;
	const regex_t *ignore;
	/* Leaves out samples whose `activity` is idle. */
	bool hide_idle;
	/* These three are for activity_select(), which comes before a merge. */
	bool wants_activity;
	const regex_t *idle_in;
	const regex_t *busy_in;
	/* Frames are dropped, once focus and ignore have seen them, if they match or if is_hidden(frame, hidden). */
	const regex_t *hide_frames;
	bool (*is_hidden)(const struct frame *frame, unsigned hidden);
	unsigned hidden;
	/* Replaces description.group_by; "" is no grouping. */
	const char *group_by;
	/* Sets description.lines. */
	bool lines;
	bool drop_time;
	/* The most that the caller will look at. A store may leave out the rest; a merge does not. */
	enum stack_detail detail;
	/* Gives what reports and pictures need: group_by and lines are applied, labels and addresses are gone, and
	 * frames with equal name and type have one number. */
	bool flatten;
	/* With flatten: the labels `activity` and `reason` stay, for pictures that are coloured by them. */
	bool keeps_verdicts;
	/* Gives the labelled samples the description's host as a label, so that a sum still tells the hosts apart. */
	bool labels_host;
	/* Rewrites in place each label set that is kept, after `where` has seen it. A NULL value drops a label. */
	void (*relabel)(struct label *labels, size_t count, const void *context);
	const void *relabel_context;
	/* Whoever reads a file calls this first, to name its frames. It is not safe from several threads. With
	 * renames_only_unnamed, a window that has all its names can do without. */
	int (*rename)(void *context, struct profile **profile, struct problem *problem);
	void *rename_context;
	bool renames_only_unnamed;
};

/* Sets keeps_verdicts and wants_activity, if the kind measures waits. */
void profile_filter_keep_verdicts(struct profile_filter *filter, enum kind kind);

/* Whether it leaves samples out by their labels or frames. */
bool profile_filter_narrows(const struct profile_filter *filter);
/* 0 if it keeps nothing of what was recorded there, else 1; or -ENOMEM. */
int profile_filter_accepts_host(const struct profile_filter *filter, const struct description *description);
/* Whether it asks for labels that a description cannot stand in for. */
bool profile_filter_needs_labels(const struct profile_filter *filter);
/* Whether it asks for labels or files of frames, which folded text lacks. */
bool profile_filter_needs_details(const struct profile_filter *filter);

/* Adds what the filter keeps of `from`, and combines the descriptions (see description_combine() for -EINVAL).
 * filter and problem may be NULL. After another failure `into` holds a part of `from`. */
int profile_merge(struct profile *into, const struct profile *from, const struct profile_filter *filter,
		  struct problem *problem);

/* As profile_merge(), but frees `from` whatever happens, and saves the copy where it can. *into may be NULL. */
int profile_absorb(struct profile **into, struct profile *from, const struct profile_filter *filter,
		   struct problem *problem);

/* A flat copy without times, with one sample for each stack. */
int profile_flatten(const struct profile *profile, struct profile **ret);
