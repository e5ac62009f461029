/* pprof's protocol buffer. Labels, times, addresses, build IDs and the description all survive a round trip. */
#pragma once

#include "format/reader.h"
#include "format/sink.h"
#include "profile/profile.h"

#define PPROF_MAX_BYTES (512 * MIB)

/* A .pb.gz needs a gzip sink. -EOVERFLOW if a value does not fit pprof's signed 64 bits. */
int pprof_write(const struct profile *profile, struct sink *sink);

/* One profile within the limits. The bytes are not compressed, and last for the call. */
struct pprof_part {
	const char *service;
	const void *bytes;
	size_t size;
	size_t sample_count;
	/* Among the parts of its service, from 0. */
	size_t number;
};

/* A zeroed one stands for the sample type. */
struct pprof_period_type {
	const char *type;
	const char *unit;
};

struct pprof_splitter {
	size_t max_samples;
	size_t max_bytes;
	/* Each part of a service is dated this much later than the one before. */
	uint64_t part_step_ns;
	struct pprof_period_type period_type;
	/* The service of a label set; the result is copied. */
	const char *(*service_of)(const struct profile *profile, uint32_t labels, void *context);
	/* A result other than 0 ends the split and is returned. */
	int (*emit)(const struct pprof_part *part, void *context);
	void *context;
};

/* Emits each service's samples in as many parts as the limits need, in an order that depends on the profile alone.
 * A single sample larger than max_bytes is emitted by itself. Merge with drop_time first to send fewer samples. */
int pprof_split(const struct profile *profile, const struct pprof_splitter *splitter);

/* Whether the first bytes of a file are those of pprof, rather than text or anything else. */
bool pprof_recognize(struct byte_view head);

/* Most callers want format_read() in format/format.h. */
int pprof_read(struct byte_stream *input, const struct format_request *request, struct format_result *result,
	       struct problem *problem);
