#include "base/array.h"

#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

#define FIRST_CAPACITY 4

static int resize(void *items, size_t *capacity, size_t count, size_t item_size)
{
	void *memory;

	memcpy(&memory, items, sizeof(memory));
	memory = realloc(memory, count * item_size);
	if (!memory)
		return -ENOMEM;

	memcpy(items, &memory, sizeof(memory));
	*capacity = count;
	return 0;
}

int array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (needed <= *capacity)
		return 0;

	size_t grown = MAX(MAX(needed, FIRST_CAPACITY), *capacity + *capacity / 2);
	return grown > SIZE_MAX / item_size ? -ENOMEM : resize(items, capacity, grown, item_size);
}

void array_shrink(void *items, size_t *capacity, size_t count, size_t item_size)
{
	if (count)
		resize(items, capacity, count, item_size);
}
