#include "render/picture/cause.h"

#include <stdio.h>
#include <string.h>

static const struct {
	const char *label;
	const char *light;
	const char *dark;
	/* Only where it is not the name of the reason. */
	const char *name;
} causes[CAUSE_COUNT] = {
	[CAUSE_UNKNOWN] = { "Not known", "#aeb4bd", "#626975", "unknown" },
	[REASON_CPU] = { "Run queue", "#f7d83f", "#9a7d0a", NULL },
	[REASON_THROTTLED] = { "CPU limit", "#bdb542", "#676b14", NULL },
	[REASON_LOCK] = { "Lock", "#fb847a", "#c23b34", NULL },
	[REASON_DISK] = { "Disk", "#fdb156", "#b5651a", NULL },
	[REASON_NETWORK] = { "Network", "#74b0fa", "#2b68c9", NULL },
	[REASON_PIPE] = { "Pipe", "#9adff7", "#1f7c9e", NULL },
	[REASON_CHILD] = { "Child process", "#cfa27c", "#855c39", NULL },
	[REASON_TIMER] = { "Timer", "#cbb4fb", "#7a56c7", NULL },
	[REASON_EVENT] = { "Event", "#9399f0", "#4d52b5", NULL },
	[REASON_MEMORY] = { "Memory", "#f9a8c8", "#ad3c6e", NULL },
	[REASON_GC] = { "Garbage collection", "#55d0c4", "#118078", NULL },
	[REASON_GIL] = { "GIL", "#e18cee", "#9a39a8", NULL },
	[REASON_STOPPED] = { "Stopped", "#93a7bd", "#4d6279", NULL },
	[REASON_OTHER] = { "Other wait", "#bfb7a2", "#6f6853", NULL },
	[CAUSE_RUNNING] = { "Running", "#7fd48f", "#2c8549", "running" },
	[CAUSE_IDLE] = { "Idle", "#e3e6eb", "#2c2f37", "idle" },
	[CAUSE_MIXED] = { "Several reasons", "#f3e4d3", "#4d4851", "mixed" },
};

enum cause cause_of(enum activity activity, enum wait_reason reason)
{
	if (activity == ACTIVITY_RUNNING)
		return CAUSE_RUNNING;
	if (activity == ACTIVITY_IDLE)
		return CAUSE_IDLE;
	return (enum cause)(activity == ACTIVITY_STALLED && !reason ? REASON_OTHER : reason);
}

enum cause cause_of_labels(const struct profile *profile, uint32_t labels)
{
	return cause_of(activity_find(profile_label(profile, labels, label_names[LABEL_ACTIVITY])),
			reason_find(profile_label(profile, labels, label_names[LABEL_REASON])));
}

const char *cause_label(enum cause cause)
{
	return causes[cause].label;
}

struct color cause_color(enum cause cause)
{
	struct color color;

	memcpy(color.text, causes[cause].light, sizeof(color.text));
	return color;
}

json_t *cause_describe_all(void)
{
	json_t *all = json_array();

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		json_t *one = json_pack("{ss ss ss ss}", "name",
					causes[cause].name ?: reason_name((enum wait_reason)cause), "label",
					causes[cause].label, "light", causes[cause].light, "dark", causes[cause].dark);
		if (json_array_append_new(all, one)) {
			json_decref(all);
			return NULL;
		}
	}
	return all;
}
