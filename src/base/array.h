/* Growing arrays. A zeroed one is empty; free(array.items) releases it. */
#pragma once

#include <errno.h>
#include <stddef.h>

#define ARRAY(type)                                                                                                    \
	struct {                                                                                                       \
		type *items;                                                                                           \
		size_t count;                                                                                          \
		size_t capacity;                                                                                       \
	}

/* items points to the array's pointer. Returns 0 or -ENOMEM, and then the array is as it was. */
int array_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `more` further items. */
#define ARRAY_RESERVE(array, more)                                                                                     \
	((array).count + (more) <= (array).capacity                                                                    \
		 ? 0                                                                                                   \
		 : array_grow(&(array).items, &(array).capacity, (array).count + (more),                               \
			      sizeof(__typeof__(*(array).items))))

/* Gives back the room that holds no item, if the allocator can. */
void array_shrink(void *items, size_t *capacity, size_t count, size_t item_size);

#define ARRAY_SHRINK(array)                                                                                            \
	array_shrink(&(array).items, &(array).capacity, (array).count, sizeof(__typeof__(*(array).items)))

#define ARRAY_PUSH(array, ...) (ARRAY_RESERVE(array, 1) ? -ENOMEM : ((array).items[(array).count++] = (__VA_ARGS__), 0))

#define ARRAY_FOREACH(item, array)                                                                                     \
	for (__typeof__(*(array).items) *item = (array).items; item && item < (array).items + (array).count; item++)
