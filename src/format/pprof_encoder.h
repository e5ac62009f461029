/* Encodes a profile one sample at a time. Strings, functions and locations are written when first used, so the
 * output is a whole pprof message after any sample, and none of it need stay in memory. */
#pragma once

#include "base/intern.h"
#include "format/pprof.h"

struct pprof_encoder {
	/* The caller may take these away, and set the count to 0, between calls. */
	ARRAY(uint8_t) bytes;
	const struct profile *profile;
	int error;
	struct intern strings;
	struct intern mappings;
	struct intern functions;
	struct intern locations;
	ARRAY(uint64_t) stack;
	uint32_t stack_id;
	ARRAY(char) text;
	long double factor;
	long double fraction_left;
};

/* Releases whatever the encoder held before. A zeroed one holds nothing. */
int pprof_encoder_start(struct pprof_encoder *encoder, const struct profile *profile, uint64_t delay_ns,
			struct pprof_period_type period_type);
void pprof_encoder_release(struct pprof_encoder *encoder);

static inline void pprof_encoder_release_cleanup(struct pprof_encoder *encoder)
{
	pprof_encoder_release(encoder);
}

int pprof_encoder_add(struct pprof_encoder *encoder, const struct sample *sample);
