/* Turns DIR arguments into one set of events. Errors and warnings are logged here. */
#pragma once

#include "ebprof/command.h"
#include "store/event_reader.h"

/* The finished events of all of a command's arguments. If the selection has no filter, the command's is used.
 * It fails if no window of the range has events, and warns if some lack them. */
int event_input_load(const struct invocation *invocation, struct event_selection selection, struct events **ret);
