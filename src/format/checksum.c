#include "format/checksum.h"

#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 4
#define BLOCK_BYTES (LANES * sizeof(__m128i))
/* x^(512+32) and x^(512-32) modulo the CRC's polynomial, bit-reversed. They move a lane's halves on by one block. */
#define LOW_FACTOR 0x154442bd4
#define HIGH_FACTOR 0x1c6e41596

/* Carry-less multiplication reduces the blocks to one that has the same remainder, and zlib sums that. */
__attribute__((target("pclmul"))) static uint32_t extend_by_blocks(uint32_t checksum, const char *bytes, size_t blocks)
{
	const __m128i factors = _mm_set_epi64x(HIGH_FACTOR, LOW_FACTOR), *next = (const void *)bytes;
	__m128i lanes[LANES];

	for (int lane = 0; lane < LANES; lane++)
		lanes[lane] = _mm_loadu_si128(next++);
	lanes[0] ^= _mm_cvtsi32_si128((int)~checksum);
	while (--blocks) {
#pragma GCC unroll 4
		for (int lane = 0; lane < LANES; lane++)
			lanes[lane] = _mm_clmulepi64_si128(lanes[lane], factors, 0x00) ^
				      _mm_clmulepi64_si128(lanes[lane], factors, 0x11) ^ _mm_loadu_si128(next++);
	}
	return crc32_z(UINT32_MAX, (const Bytef *)lanes, sizeof(lanes));
}
#endif

uint32_t checksum_extend(uint32_t checksum, const char *bytes, size_t size)
{
#ifdef __x86_64__
	if (size >= BLOCK_BYTES && __builtin_cpu_supports("pclmul")) {
		checksum = extend_by_blocks(checksum, bytes, size / BLOCK_BYTES);
		bytes += size - size % BLOCK_BYTES;
		size %= BLOCK_BYTES;
	}
#endif
	return crc32_z(checksum, (const Bytef *)bytes, size);
}
