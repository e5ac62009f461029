#include "pipeline/usage.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#define STATM_BYTES 128

uint64_t usage_cpu_ns(void)
{
	return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

uint64_t usage_rss_bytes(void)
{
	char text[STATM_BYTES];

	file_read_start("/proc/self/statm", text, sizeof(text));
	return strtoull(text + strcspn(text, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}
