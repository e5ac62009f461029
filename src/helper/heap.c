#include "helper/heap.h"

#include <malloc.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/units.h"
#include "helper/sandbox.h"

#define OWN_MAPPING_BYTES (128 * KIB)

/* The writable memory that the process has already: the data of its libraries. */
static size_t data_bytes(void)
{
	CLEANUP(fclose) FILE *status = fopen("/proc/self/status", "re");
	CLEANUP(free) char *line = NULL;

	for (size_t size = 0; status && getline(&line, &size, status) > 0;)
		if (text_starts_with(line, "VmData:"))
			return strtoul(line + strlen("VmData:"), NULL, 10) * KIB;
	return 0;
}

void heap_limit(size_t max_bytes)
{
	struct rlimit limit;
	size_t bytes = data_bytes() + max_bytes;

	/* Otherwise glibc raises this threshold, and large tables that were freed stay resident. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
	if (IS_SANITIZED || getrlimit(RLIMIT_DATA, &limit) || limit.rlim_cur <= bytes)
		return;
	limit.rlim_cur = limit.rlim_max = bytes;
	setrlimit(RLIMIT_DATA, &limit);
}

size_t heap_used_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();
	return heap.uordblks + heap.hblkhd;
}
