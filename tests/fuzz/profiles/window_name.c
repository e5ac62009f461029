#include <string.h>

#include "store/stem.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Retention deletes what these parsers accept, so they must accept only what the daemon would write. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(free) char *name = strndup((const char *)bytes, size);
	struct stem_parts parts;
	if (name && stem_parse_day(name, &parts.time_ns) && strcmp(stem_day(parts.time_ns).text, name) != 0)
		abort();
	if (name && stem_parse_file_name(name, &parts) &&
	    strcmp((parts.temporary ? stem_temporary_name : stem_file_name)(parts.time_ns, parts.kind, parts.file).text,
		   name) != 0)
		abort();
	return 0;
}
