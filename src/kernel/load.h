#pragma once

#include "kernel/internal.h"

/* Chooses the programs and sizes the maps for programs->plan, and loads them. */
int load_programs(struct programs *programs, struct features *features, struct problem *problem);
