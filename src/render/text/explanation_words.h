/* The sentences that both forms of an explanation share. */
#pragma once

#include "base/units.h"
#include "render/text/explanation.h"

/* As in "waiting for a lock"; or "waiting for the lock", if its object follows. */
const char *explanation_phrase(enum wait_reason reason, bool has_object);

struct quantity explanation_duration(uint64_t us);

/* Whether nearly nothing else happened. */
bool explanation_is_all_idle(const struct explanation *explanation);

/* What the explanation cannot see. */
void explanation_list_limits(const struct explanation *explanation, const struct explanation_options *options,
			     struct notes *limits);

/* The commands that look closer. */
void explanation_list_commands(const struct explanation *explanation, const struct explanation_options *options,
			       struct notes *commands);
