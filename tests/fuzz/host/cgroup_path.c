#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "cgroup/path.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(free) char *path = strndup((const char *)bytes, size);
	if (!path)
		return 0;

	struct cgroup_path parsed = cgroup_path_parse(path);
	if (!strstr(path, parsed.unit) || !strstr(path, parsed.container_id) ||
	    (parsed.container_id[0] && strlen(parsed.container_id) != CGROUP_CONTAINER_ID_LENGTH) ||
	    strspn(parsed.pod_uid, "0123456789abcdef-") != strlen(parsed.pod_uid) ||
	    (parsed.unit[0] && !cgroup_path_in_unit(path, "*")))
		abort();
	return 0;
}
