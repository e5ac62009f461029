#include "runtime/hotspot/memory.h"

#define PACKED_MAX_BYTES 5
#define PACKED_BITS_PER_BYTE 6
#define PACKED_FIRST_HIGH_BYTE 192
/* From this version on, no byte is zero. */
#define PACKED_SKIPS_ZERO_VERSION 20

uint32_t hotspot_unpack(struct reader *reader, int version)
{
	uint32_t sum = 0, least = version >= PACKED_SKIPS_ZERO_VERSION;

	for (unsigned i = 0; i < PACKED_MAX_BYTES; i++) {
		uint32_t byte = reader_unsigned(reader, 1);
		sum += (byte - least) << (i * PACKED_BITS_PER_BYTE);
		if (byte < PACKED_FIRST_HIGH_BYTE)
			break;
	}
	return sum;
}

int32_t hotspot_unpack_signed(struct reader *reader, int version)
{
	uint32_t folded = hotspot_unpack(reader, version);
	return (int32_t)(folded >> 1 ^ -(folded & 1));
}
