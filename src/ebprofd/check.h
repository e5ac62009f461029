#pragma once

#include "options/options.h"

/* --check: prints what this host supports, what is missing and how to fix it. Returns whether it can record. */
bool check_host(const struct options *options);
