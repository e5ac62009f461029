#include "store/replaced.h"

static struct thinned_metadata read_thinned(const struct store *store, uint64_t stem)
{
	CLEANUP(metadata_free) struct metadata *metadata = NULL;

	return store_read_metadata(store, stem, &metadata, NULL) ? (struct thinned_metadata){ 0 } : metadata->thinned;
}

/* Thinning again adds windows or raises the level, so of two that have a window in common, one is made from the other.
 */
static bool replaces(const struct store *store, const struct thinned_metadata *thinned, uint64_t stem)
{
	uint64_t name_ns = stem - store_directory_of(stem);

	if (name_ns < thinned->first_window_ns || name_ns > thinned->last_window_ns + REPLACED_NEIGHBOUR_NS)
		return false;
	if (name_ns > thinned->first_window_ns + REPLACED_NEIGHBOUR_NS && name_ns <= thinned->last_window_ns)
		return true;

	struct thinned_metadata other = read_thinned(store, stem);
	if (!other.level)
		return name_ns <= thinned->last_window_ns;
	return other.first_window_ns >= thinned->first_window_ns &&
	       (other.last_window_ns < thinned->last_window_ns ||
		(other.last_window_ns == thinned->last_window_ns && other.level < thinned->level));
}

/* Without the first of its windows, none is left. Others in its time came later, after the clock was set back. */
static bool has_first(const struct store *store, const struct thinned_metadata *thinned, const uint64_t *stems,
		      size_t count)
{
	for (size_t i = 0; i < count && stems[i] < thinned->first_window_ns + REPLACED_NEIGHBOUR_NS + NS_PER_MS; i++)
		if (replaces(store, thinned, stems[i]) &&
		    (stems[i] - store_directory_of(stems[i]) == thinned->first_window_ns ||
		     read_thinned(store, stems[i]).first_window_ns == thinned->first_window_ns))
			return true;
	return false;
}

void replaced_find(const struct store *store, const uint64_t *stems, size_t count, bool *is_replaced)
{
	for (size_t i = 0; i < count; i++) {
		bool has_neighbour = (i && stems[i] - stems[i - 1] <= REPLACED_NEIGHBOUR_NS) ||
				     (i + 1 < count && stems[i + 1] - stems[i] <= REPLACED_NEIGHBOUR_NS);
		if (!has_neighbour || is_replaced[i])
			continue;

		struct thinned_metadata thinned = read_thinned(store, stems[i]);
		if (!thinned.level || !has_first(store, &thinned, stems, count))
			continue;
		for (size_t other = 0; other < count; other++)
			is_replaced[other] |= other != i && replaces(store, &thinned, stems[other]);
	}
}
