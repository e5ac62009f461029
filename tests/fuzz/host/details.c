/* A process chooses its paths, socket names and command line, and BPF passes them on as they are. */
#include "resolve/details.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct details details = { 0 };

	memcpy(&details, bytes, MIN(size, sizeof(details)));
	struct detail_text object = details_object(&details);
	struct detail_text line = details_cmdline((const char *)bytes, size, size % 2);
	enum wait_reason reason = details_reason(&details, size % STATE_COUNT);

	if (strnlen(object.text, sizeof(object.text)) == sizeof(object.text) ||
	    strnlen(line.text, sizeof(line.text)) == sizeof(line.text) || !reason_name(reason) ||
	    details_socket_role(&details) >= SOCKET_ROLE_COUNT)
		abort();
	return 0;
}
