/* Gives a closed window's events their names, labels and Unix times. */
#pragma once

#include "export/export.h"

/* Takes the events out of input->weights, whose places must have been named. NULL if there is no memory for them.
 * They have no `activity` yet. */
struct events *export_events(const struct export_input *input, const struct metadata *metadata);
