#include "cli/suggest.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

#define MAX_WORD_BYTES 40
#define LETTERS_PER_MISTAKE 4
#define MIN_PREFIX_BYTES 3
/* A word cut short or run on ranks below one with a single slip. */
#define PREFIX_DISTANCE 2

static int same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Letters added, dropped, changed or swapped with a neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[MAX_WORD_BYTES + 1][MAX_WORD_BYTES + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = i + j;
				continue;
			}
			int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
	size_t typed_length = strlen(suggestion->typed), length = strlen(word), shorter = MIN(typed_length, length);
	if (MAX(typed_length, length) > MAX_WORD_BYTES)
		return;

	size_t distance = edit_distance(suggestion->typed, typed_length, word, length);
	if (shorter >= MIN_PREFIX_BYTES && strncasecmp(suggestion->typed, word, shorter) == 0)
		distance = MIN(distance, PREFIX_DISTANCE);
	else if (distance > MAX(1, typed_length / LETTERS_PER_MISTAKE))
		return;

	if (!suggestion->best || distance < suggestion->distance) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}
