/* Sends a profile directory's windows to Pyroscope, oldest first, each once. It logs what happens to them. */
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

struct push_options {
	const char *directory;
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
