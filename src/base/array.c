#include "base/array.h"

#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

#define FIRST_CAPACITY 4

int array_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (needed <= *capacity)
		return 0;

	size_t grown = MAX(MAX(needed, FIRST_CAPACITY), *capacity + *capacity / 2);
	if (grown > SIZE_MAX / item_size)
		return -ENOMEM;

	void *memory;
	memcpy(&memory, items, sizeof(memory));
	memory = realloc(memory, grown * item_size);
	if (!memory)
		return -ENOMEM;

	memcpy(items, &memory, sizeof(memory));
	*capacity = grown;
	return 0;
}
