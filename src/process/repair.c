/* Completes and mends a history from /proc/PID/maps. */
#include <string.h>

#include "base/clock.h"
#include "process/internal.h"

#define RETRY_NS (200 * NS_PER_MS)
#define OVER_SHARE_RETRY_NS (10 * NS_PER_SECOND)
/* A line takes about a microsecond to read. A long file is read only so often that it costs a twentieth of the time. */
#define PAUSE_PER_LINE_NS (20 * NS_PER_US)
#define SHORT_FILE_LINES 2000

static bool is_lacking(const struct process *process, uint64_t time_ns)
{
	return !process->coverage.is_complete || time_ns >= process->coverage.doubt_ns;
}

static bool may_read(const struct process *process, uint64_t now_ns)
{
	return process_is_alive(process) && now_ns >= process->next_read_ns;
}

struct process *process_needs_maps(const struct process *process, uint64_t time_ns, uint64_t now_ns)
{
	struct process *ancestor = process->unread_ancestor;

	if (unloading_wants_maps(process, now_ns) && may_read(process, now_ns))
		return (struct process *)process;
	if (!is_lacking(process, time_ns))
		return NULL;
	if (may_read(process, now_ns))
		return (struct process *)process;
	return ancestor && is_lacking(ancestor, process->forked_ns) && may_read(ancestor, now_ns) ? ancestor : NULL;
}

/* The first listed mapping that ends above the address, or the end of the list. */
static const struct mapping *listed_from(const struct maps_listing *listing, uint64_t address)
{
	size_t low = 0, high = listing->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (listing->mappings.items[middle].end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return &listing->mappings.items[low];
}

enum verdict {
	ABSENT,
	CONFIRMED,
	CONTRADICTED,
};

static enum verdict compare(const struct process *process, const struct maps_listing *listing,
			    const struct mapping *known)
{
	const struct mapping *end = listing->mappings.items + listing->mappings.count;
	enum verdict verdict = ABSENT;

	for (const struct mapping *listed = listed_from(listing, known->start);
	     listed < end && listed->start < known->end; listed++) {
		if (!mapping_agrees(known, listed) && !process_has_huge_copy(process, listed))
			return CONTRADICTED;
		verdict = CONFIRMED;
	}
	return verdict;
}

/* A process that swaps libraries may have swapped this one out and in again while records were lost. */
static bool survives_gap(const struct mapping *known, enum verdict verdict, bool swaps_code)
{
	return verdict == CONFIRMED && (!swaps_code || !known->path[0] || mapping_is_permanent(known));
}

/* For a mapping that the listing lacks. Its addresses may go to moved code, which would not be reported. */
static bool is_unloaded(const struct process *process, const struct maps_listing *listing, const struct mapping *known)
{
	return process->unloading.has_shrunk && !listing->is_partial && known->path[0] && !mapping_is_permanent(known);
}

/* Returns whether any was removed. A mapping that is only absent was unmapped, which perf does not report: it stays for
 * the samples from before that, unless lost records may have put other code there in between. */
static bool remove_disproved(struct process *process, const struct maps_listing *listing)
{
	struct coverage *coverage = &process->coverage;
	bool swaps_code = process->history.changed_ns, has_removed = false;

	for (struct mapping *known = mapping_tree_next(process->history.present, 0); known;
	     known = mapping_tree_next(process->history.present, known->end)) {
		if (known->seen_ns >= listing->start_ns)
			continue;

		enum verdict verdict = compare(process, listing, known);
		bool is_doubted = coverage->doubt_ns != FOREVER && known->seen_ns < coverage->gap_end_ns;
		if (!is_doubted && verdict == ABSENT && is_unloaded(process, listing, known)) {
			process_remove_range(process, known->start, known->end, listing->start_ns);
			has_removed = true;
			continue;
		}
		if (is_doubted ? survives_gap(known, verdict, swaps_code) : verdict != CONTRADICTED)
			continue;

		/* With no record lost it was mremap(), which has none: the code may have come at any time until now. */
		uint64_t since_ns = is_doubted ? coverage->doubt_ns : MAX(process->read_ns, known->seen_ns);
		if (!is_doubted)
			coverage->missed_file_ns = MAX(coverage->missed_file_ns, listing->start_ns);
		if (!is_doubted)
			coverage->missed_anonymous_ns = MAX(coverage->missed_anonymous_ns, since_ns);
		process_remove_range(process, known->start, known->end, since_ns);
		has_removed = true;
	}
	return has_removed;
}

/* A listed mapping as it goes into a history with that coverage. */
static struct mapping dated(const struct mapping *listed, const struct coverage *coverage)
{
	struct mapping mapping = *listed;

	mapping.from_ns = listed->path[0] ? coverage->missed_file_ns : coverage->missed_anonymous_ns;
	return mapping;
}

/* Whether a sibling's mapping is one that the process has, or is about to be given. */
static bool is_common(const struct process *process, const struct maps_listing *listing, const struct mapping *other)
{
	const struct mapping *known = history_first_in(&process->history, other->start, other->end);
	const struct mapping *listed = listed_from(listing, other->start);

	if (known)
		return known == other;
	/* Both had it when the sibling's was seen, so the inode's number cannot have passed to another file. */
	return listed < listing->mappings.items + listing->mappings.count && listed->start == other->start &&
	       listed->end == other->end && listed->file.device == other->file.device &&
	       listed->is_program == other->is_program && mapping_agrees(listed, other) &&
	       dated(listed, &process->coverage).from_ns == other->from_ns;
}

/* Turns `tree` into one with all that the process has, and nothing that the listing lacks. */
static int adapt(struct process *process, const struct maps_listing *listing, struct mapping_tree **tree)
{
	struct mapping_pool *pool = &process->owner->pool;
	size_t allowed_changes = listing->mappings.count / 4;
	const struct mapping_tree *own = process->history.present;

	for (struct mapping *other = mapping_tree_next(*tree, 0); other; other = mapping_tree_next(*tree, other->end))
		if (!is_common(process, listing, other) &&
		    (!allowed_changes-- || mapping_tree_remove(pool, tree, other)))
			return -ECANCELED;
	for (struct mapping *known = mapping_tree_next(own, 0); known; known = mapping_tree_next(own, known->end))
		if (!mapping_tree_find(*tree, known->start) &&
		    (!allowed_changes-- || mapping_tree_insert(pool, tree, known)))
			return -ECANCELED;
	return 0;
}

/* Each exec puts the vDSO at a new random address, and a fork leaves it. */
static uint64_t family_of(const struct maps_listing *listing)
{
	for (size_t i = listing->mappings.count; i-- > 0;)
		if (strcmp(listing->mappings.items[i].path, "[vdso]") == 0)
			return listing->mappings.items[i].start;
	return 0;
}

/* Forks that were made before watching began have nearly the same mappings, and should share them as later ones do. */
static void share_with_sibling(struct process *process, const struct maps_listing *listing, uint64_t family)
{
	struct processes *processes = process->owner;
	struct mapping_tree **last_read = table_find(&processes->last_read, &family);
	if (!last_read || process->read_ns || processes_bytes(processes) >= processes->max_bytes)
		return;

	struct memory_mark before = share_mark(processes);
	struct mapping_tree *tree = mapping_tree_share(*last_read);
	if (adapt(process, listing, &tree) == 0)
		tree = TAKE_OR(process->history.present, tree);
	mapping_tree_drop(&processes->pool, tree);
	share_charge(process, before);
}

static void offer_to_siblings(struct process *process, uint64_t family)
{
	struct processes *processes = process->owner;
	struct mapping_tree **last_read = table_insert(&processes->last_read, &family, NULL);

	if (last_read) {
		mapping_tree_drop(&processes->pool, *last_read);
		*last_read = mapping_tree_share(process->history.present);
	}
}

static bool is_covered(const struct process *process, const struct mapping *listed)
{
	const struct mapping *known = mapping_tree_find(process->history.present, listed->start);
	return known && known->end >= listed->end;
}

/* Files come first: if there is not room for all, they are the ones with names. Returns whether all were kept. */
static bool add_missing(struct process *process, const struct maps_listing *listing)
{
	struct coverage coverage = process->coverage;

	for (int wants_files = 1; wants_files >= 0; wants_files--) {
		ARRAY_FOREACH(listed, listing->mappings) {
			if ((listed->path[0] != '\0') != wants_files || is_covered(process, listed) ||
			    process_has_huge_copy(process, listed))
				continue;

			struct mapping mapping = dated(listed, &coverage);
			if (!process_fill(process, &mapping))
				return false;
		}
	}
	return true;
}

bool processes_add_maps(struct processes *processes, struct process *process, const struct maps_listing *listing)
{
	struct coverage *coverage = &process->coverage;
	uint64_t pause_ns = listing->line_count < SHORT_FILE_LINES ? 0 : listing->line_count * PAUSE_PER_LINE_NS;

	processes->pool.now_ns = MAX(processes->pool.now_ns, listing->end_ns);
	process->is_target = true;
	process->next_read_ns = listing->end_ns + (listing->mappings.count ? pause_ns : RETRY_NS);
	if (!listing->mappings.count)
		return false;
	/* It may show the next program that had the PID, or be older than another reading. */
	if (process->until_ns <= listing->end_ns || listing->start_ns < process->read_ns)
		return false;

	uint64_t family = family_of(listing);
	bool has_removed = remove_disproved(process, listing);
	unloading_note_listing(process, listing, has_removed);
	share_with_sibling(process, listing, family);
	coverage->is_complete = add_missing(process, listing) && !listing->is_partial;
	if (!process->read_ns)
		offer_to_siblings(process, family);

	process->read_ns = listing->start_ns;
	process->is_identified = process->start_ns;
	process->is_over_share = !coverage->is_complete;
	if (process->is_over_share)
		process->next_read_ns = listing->end_ns + OVER_SHARE_RETRY_NS;
	coverage->doubt_ns =
		coverage->gap_end_ns > listing->start_ns ? MAX(coverage->doubt_ns, listing->start_ns) : FOREVER;
	process_unref(TAKE(process->unread_ancestor));
	return has_removed;
}

struct last_read_pruning {
	struct mapping_pool *pool;
	bool all;
};

static bool drop_if_unused(UNUSED const void *key, void *value, void *context)
{
	const struct last_read_pruning *pruning = context;
	struct mapping_tree *tree = *(struct mapping_tree **)value;

	if (!pruning->all && mapping_tree_is_shared(tree))
		return false;
	mapping_tree_drop(pruning->pool, tree);
	return true;
}

void processes_prune_last_read(struct processes *processes, bool all)
{
	table_remove_if(&processes->last_read, drop_if_unused, &(struct last_read_pruning){ &processes->pool, all });
}
