/* Sends the windows of profile directories to a server, oldest first, each once. It logs what happens to them. */
#pragma once

#include "base/log.h"
#include "profile/merge.h"

/* Pyroscope's defaults. It counts unpacked bytes, and refuses for ever a request larger than its burst of 2 MB. */
#define PUSH_MAX_SAMPLES 16000
#define PUSH_MAX_REQUEST_BYTES MIB
#define PUSH_BYTES_PER_SECOND (3 * MIB)
#define PUSH_MAX_LABEL_BYTES 1024
/* Of its 30 labels, the rest are ours and its own. */
#define PUSH_MAX_CHOSEN_LABELS 14

#define PUSH_SERVICE_LABEL "service_name"
/* Pyroscope keeps one of the profiles that have equal labels and time, so each part is dated this much later. */
#define PUSH_PART_STEP_NS NS_PER_MS

enum push_protocol {
	PUSH_PYROSCOPE,
	PUSH_OTLP,
	PUSH_PROTOCOL_COUNT,
};

extern const struct push_protocol_info {
	const char *name;
	const char *path;
	const char *content_type;
	const char *header;
	const char *url_advice;
} push_protocols[PUSH_PROTOCOL_COUNT];

struct push_options {
	/* As store_open_all() takes them. */
	const char *const *directories;
	size_t directory_count;
	enum push_protocol protocol;
	const char *url;
	/* Any of these may be NULL. */
	const char *cursor_file, *tenant, *token_file, *basic_auth_file, *ca_file, *certificate_file, *key_file;

	enum kind kind; /* KIND_UNKNOWN for all */
	struct profile_filter filter;
	struct label labels[PUSH_MAX_CHOSEN_LABELS];
	size_t label_count;
	/* Sample labels to send although they have many values, such as "thread". */
	const char *kept_labels[PUSH_MAX_CHOSEN_LABELS];
	size_t kept_label_count;

	uint64_t max_age_ns, max_samples, max_request_bytes, bytes_per_second, timeout_ns;
	/* Ends when nothing is left to send, or when one request has failed for patience_ns. */
	bool once;
	uint64_t patience_ns;
};

/* Runs until SIGINT or SIGTERM, which it blocks. A failure that no retry can mend ends it, and skips no window.
 * With `once`, it also fails if a window was not delivered. */
int push_run(const struct push_options *options, struct problem *problem);
