/* "Did you mean": offer each known word, then read `best`. */
#pragma once

#include <stddef.h>

struct suggestion {
	const char *typed;
	const char *best; /* NULL while no word is close enough */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);
