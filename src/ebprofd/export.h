/* Makes a closed ledger into a window: one profile for each kind, and the figures that say how good each is. */
#pragma once

#include "ebprofd/accounts.h"
#include "proc/cgroup.h"
#include "store/window.h"

struct export
{
	struct accounts *accounts;
	struct cgroups *cgroups;
	const struct harvest *harvest;
	/* Of each kind that is on; quality is filled in here. */
	const struct description *descriptions;
};

/* Exports the oldest ledger. window->metadata has its "kinds" already, and gets the figures and notes.
 * Weight for which there is no memory becomes [lost]. */
void export_window(const struct export *export, struct window *window);
