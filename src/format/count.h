/* The count at the end of a folded line, read exactly: "12", "0.25", "1.5e+09". */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* digits / 10^decimals, with no more decimals than it needs. */
struct count {
	unsigned __int128 digits;
	uint32_t decimals;
};

/* Rounds to DESCRIPTION_MAX_DECIMALS. -EINVAL if it is not a number, -EOVERFLOW if it is past 64 bits. */
int count_parse(const char *text, size_t length, struct count *ret);

/* In units of 10^-decimals, rounded. */
unsigned __int128 count_scale(struct count count, uint32_t decimals);
