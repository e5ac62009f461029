/* Runs have no stack of their own. They get one from the samples that fell inside them. */
#pragma once

#include "events/events.h"

/* For the finished events of one window. Where waits were not recorded, nor then runs, it first infers the runs from
 * samples that follow each other without a gap. */
int events_describe_runs(struct events *events);
