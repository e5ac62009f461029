#pragma once

#include "kernel/internal.h"

/* Chooses the programs and sizes the maps for probes->plan, and loads them. */
int load_programs(struct probes *probes, struct features *features, struct problem *problem);
