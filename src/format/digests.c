#include "format/digests.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define FIRST_CAPACITY ((size_t)8 * DIGESTS_BATCH)
#define MAX_CAPACITY ((size_t)1 << 21)

_Static_assert(DIGESTS_SECRET_BYTES == XXH_SECRET_DEFAULT_SIZE, "a secret that is made from a seed has that size");

struct digest_slot {
	uint64_t low;
	uint32_t high;
	/* Plus one; 0 in an empty slot. */
	uint32_t number;
};

void digests_release(struct digests *digests)
{
	free(digests->slots);
	*digests = (struct digests){ 0 };
}

static struct digest_slot *probe(struct digest_slot *slots, size_t capacity, struct digest_slot wanted)
{
	size_t at = wanted.low & (capacity - 1);

	while (slots[at].number && (slots[at].low != wanted.low || slots[at].high != wanted.high))
		at = (at + 1) & (capacity - 1);
	return &slots[at];
}

static void choose_secret(struct digests *digests)
{
	uint64_t seed;

	if (getrandom(&seed, sizeof(seed), GRND_NONBLOCK) != sizeof(seed))
		seed = clock_monotonic_ns();
	XXH3_generateSecret_fromSeed(digests->secret, seed);
}

static int make_room(struct digests *digests)
{
	if (digests->capacity == MAX_CAPACITY) {
		memset(digests->slots, 0, digests->capacity * sizeof(*digests->slots));
		digests->count = 0;
		return 0;
	}

	size_t capacity = MAX(digests->capacity * 2, FIRST_CAPACITY);
	struct digest_slot *slots = calloc(capacity, sizeof(*slots));
	if (!slots)
		return -ENOMEM;
	if (!digests->capacity)
		choose_secret(digests);
	for (size_t i = 0; i < digests->capacity; i++)
		if (digests->slots[i].number)
			*probe(slots, capacity, digests->slots[i]) = digests->slots[i];
	free(digests->slots);
	digests->slots = slots;
	digests->capacity = capacity;
	return 0;
}

/* Flattened, as a call for each step of the hash would cost as much as hashing a name. */
__attribute__((flatten)) static void digest_all(const struct digests *digests, const struct digests_batch *batch,
						struct digest_slot *ret)
{
	for (size_t i = 0; i < batch->count; i++) {
		XXH128_hash_t hash = XXH3_128bits_withSecret(batch->texts[i].bytes, batch->texts[i].size,
							     digests->secret, sizeof(digests->secret));
		ret[i] = (struct digest_slot){ .low = hash.low64, .high = (uint32_t)hash.high64 };
		__builtin_prefetch(&digests->slots[hash.low64 & (digests->capacity - 1)]);
	}
}

int digests_number(struct digests *digests, const struct digests_batch *batch, digests_numberer *numberer,
		   void *context, uint32_t *ret_numbers)
{
	struct digest_slot wanted[DIGESTS_BATCH];

	if (digests->count + DIGESTS_BATCH > digests->capacity / 2 && make_room(digests))
		return -ENOMEM;
	digest_all(digests, batch, wanted);

	for (size_t i = 0; i < batch->count; i++) {
		struct digest_slot *slot = probe(digests->slots, digests->capacity, wanted[i]);
		if (!slot->number) {
			int err = numberer(context, batch->texts[i].bytes, batch->texts[i].size, &wanted[i].number);
			if (err)
				return err;
			wanted[i].number++;
			*slot = wanted[i];
			digests->count++;
		}
		ret_numbers[i] = slot->number - 1;
	}
	return 0;
}
