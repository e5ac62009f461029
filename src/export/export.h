/* Makes a window's weights into one profile for each kind, and the figures that say how good each is. */
#pragma once

#include "abi/controls.h"
#include "account/window_weights.h"
#include "cgroup/snapshot.h"
#include "export/blame.h"
#include "kernel/map_dump.h"
#include "store/window.h"

struct export_input {
	/* Its places must have been named. */
	struct window_weights *weights;
	/* What the kernel counted in that window. */
	const struct map_dump *dump;
	const struct cgroup_snapshot *cgroups;
	struct jit_adviser jit_adviser;
	/* -d: a "-" frame between the user's and the kernel's. */
	bool is_delimited;
	/* -K: no user frames were taken. */
	bool is_kernel_only;
	const struct settings *settings;
	/* Monotonic. */
	uint64_t recording_start_ns;
};

/* "[sleeping]" and the like; NULL for a thread on a CPU. */
const char *export_state_frame(enum thread_state state);

/* Exports the kinds that are on in window->metadata, which gets the figures and notes.
 * Weight for which there is no memory becomes [lost]. */
void export_window(const struct export_input *input, struct window *window);
