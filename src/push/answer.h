/* What a server's answer means. */
#pragma once

#include "push/push.h"

enum push_verdict {
	PUSH_ACCEPTED,
	/* The server will never take this request, or the rest of it. */
	PUSH_REFUSED,
	PUSH_TRY_AGAIN,
	/* The server would take nothing from us: the address, the certificate or the credentials are wrong. */
	PUSH_MISCONFIGURED,
};

struct push_answer {
	enum push_verdict verdict;
	uint64_t retry_after_ns; /* 0 if the server did not say */
	/* Of an accepted request: a warning from the server, or "". */
	struct problem reason;
};

struct push_response {
	long status;
	/* May be NULL. */
	const char *content_type;
	/* Its start, with a NUL after that. */
	const char *body;
	size_t body_size;
};

struct push_answer push_judge(enum push_protocol protocol, const struct push_response *response);
