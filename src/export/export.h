/* Makes a closed window into a window: one profile for each kind, and the figures that say how good each is. */
#pragma once

#include "account/accounts.h"
#include "cgroup/cgroup.h"
#include "store/window.h"

struct export
{
	struct accounts *accounts;
	struct cgroups *cgroups;
	const struct map_dump *dump;
	/* Of each kind that is on; quality is filled in here. */
	const struct description *descriptions;
};

/* Exports the oldest window. window->metadata has its "kinds" already, and gets the figures and notes.
 * Weight for which there is no memory becomes [lost]. */
void export_window(const struct export *export, struct window *window);
