/* What this process costs, without its helper. */
#pragma once

#include <stdint.h>

uint64_t usage_cpu_ns(void);
uint64_t usage_rss_bytes(void);
