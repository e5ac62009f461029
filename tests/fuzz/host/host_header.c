#include <string.h>

#include "serve/guard.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(free) char *header = strndup((const char *)bytes, size);
	struct guard guard = { &(struct serve_options){ 0 }, "127.0.0.1", .loopback = true, .token = "key" };
	if (!header)
		return 0;

	bool is_literal = !header[strspn(header, "0123456789abcdefABCDEF.:[]")];
	if (guard_accepts_host(&guard, header) && !is_literal && strncasecmp(header, "localhost", strlen("localhost")))
		abort();

	const char *token = guard_bearer_token(header);
	if (guard_accepts_token(&guard, token) != (token && strcmp(token, guard.token) == 0))
		abort();
	return 0;
}
