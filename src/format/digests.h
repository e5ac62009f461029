/* Remembers the number that a text was given, by a keyed digest of 96 bits and without keeping the text. A look-up then
 * waits for memory once, and those of a batch wait together. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DIGESTS_BATCH 32
#define DIGESTS_SECRET_BYTES 192

struct digest_slot;

struct digests {
	struct digest_slot *slots;
	size_t capacity;
	size_t count;
	/* A profiled process chooses its names, and could otherwise aim two texts at one digest. */
	uint8_t secret[DIGESTS_SECRET_BYTES];
};

struct digests_batch {
	size_t count;
	struct digests_text {
		const char *bytes;
		size_t size;
	} texts[DIGESTS_BATCH];
};

/* Gives a number below UINT32_MAX. It may be asked again about a text that has been forgotten to save memory. */
typedef int digests_numberer(void *context, const char *text, size_t size, uint32_t *ret_number);

void digests_release(struct digests *digests);

/* Asks the numberer about the texts that are new, in order, and stops at its first failure. */
int digests_number(struct digests *digests, const struct digests_batch *batch, digests_numberer *numberer,
		   void *context, uint32_t *ret_numbers);
