/* gzip's CRC-32. zlib's own takes as long as unpacking a profile does. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `checksum` is that of the bytes before, or 0. */
uint32_t checksum_extend(uint32_t checksum, const char *bytes, size_t size);
