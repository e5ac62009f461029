#include "runtime/script/access.h"

#include <string.h>

#include "base/cleanup.h"

#define SMALLEST_PAGE_BYTES 4096

/* A page at a time, since the one after the text may not be there. */
long script_read_string(const struct script_walk *walk, void *ret, size_t size, uint64_t address)
{
	char *text = ret;

	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, SMALLEST_PAGE_BYTES - (address + done) % SMALLEST_PAGE_BYTES);
		if (script_read(walk, text + done, part, address + done))
			return -1;

		const char *end = memchr(text + done, '\0', part);
		if (end)
			return end - text + 1;
	}
	return (long)size;
}
