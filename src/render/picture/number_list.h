/* Whole numbers as the items of a JSON array. There can be tens of millions, and printf would take most of the run. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "render/picture/markup.h"

#define NUMBER_LIST_BYTES 16384
#define LONGEST_NUMBER sizeof("-18446744073709551615,")

/* Set `json` in a zeroed one. */
struct number_list {
	struct markup_json *json;
	size_t size;
	char text[NUMBER_LIST_BYTES];
};

/* With a comma after it. Returns the length. */
static inline size_t number_spell(uint64_t number, char *text)
{
	size_t digits = 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		digits++;
	for (size_t i = digits; i > 0; i--, number /= 10)
		text[i - 1] = (char)('0' + number % 10);
	text[digits] = ',';
	return digits + 1;
}

/* Where LONGEST_NUMBER bytes can be written. */
static inline char *number_list_room(struct number_list *list)
{
	if (list->size + LONGEST_NUMBER > sizeof(list->text))
		markup_json_write_plain(list->json, list->text, TAKE_OR(list->size, 0));
	return list->text + list->size;
}

static inline void number_list_add(struct number_list *list, uint64_t number)
{
	size_t size = number_spell(number, number_list_room(list));
	list->size += size;
}

static inline void number_list_add_difference(struct number_list *list, uint64_t later, uint64_t earlier)
{
	if (later < earlier) {
		*number_list_room(list) = '-';
		list->size++;
	}
	number_list_add(list, MAX(later, earlier) - MIN(later, earlier));
}

/* Writes what is left, without the last comma. The list can then be used again. */
static inline void number_list_finish(struct number_list *list)
{
	markup_json_write_plain(list->json, list->text, list->size ? list->size - 1 : 0);
	list->size = 0;
}
