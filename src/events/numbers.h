/* Maps from the numbers in one table to those in another, which are filled in as they are needed. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

/* It differs from NO_CONTEXT, which such a map may hold. */
#define NOT_YET (UINT32_MAX - 1)

/* NULL without memory. */
static inline uint32_t *numbers_not_yet(size_t count)
{
	uint32_t *numbers = reallocarray(NULL, count + 1, sizeof(*numbers));

	for (size_t i = 0; numbers && i < count; i++)
		numbers[i] = NOT_YET;
	return numbers;
}
