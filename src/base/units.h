/* Numbers, durations and sizes as people type and read them. Parsers return 0, -EINVAL or -ERANGE. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* Decimal digits only. */
int units_parse_count(const char *text, uint64_t *ret);

/* "500ms", "1.5s", "1h30m", "7d". A bare number is seconds. */
int units_parse_duration(const char *text, uint64_t *ret_ns);

/* "4096", "64K", "1.5GiB", in any letter case. Units are powers of 1024. */
int units_parse_size(const char *text, uint64_t *ret_bytes);

/* Returned by value, so that units_size(n).text can be an argument of printf. */
struct quantity {
	char text[32];
};

struct quantity units_duration(uint64_t ns);
struct quantity units_size(uint64_t bytes);
