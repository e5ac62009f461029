#include "helper/dwarf/scopes.h"

#include <dwarf.h>

#include "base/cleanup.h"

#define MAX_NESTING 512
#define MAX_RANGES (1 << 20)
#define MAX_OVERLAPS 4096
#define NO_SCOPE UINT32_MAX

struct level {
	Dwarf_Die entry;
	uint32_t scope; /* that which the entry's children are in */
};

void dwarf_scopes_release(struct dwarf_scopes *scopes)
{
	free(scopes->list.items);
	ranges_release(&scopes->ranges);
	*scopes = (struct dwarf_scopes){ 0 };
}

size_t dwarf_scopes_bytes(const struct dwarf_scopes *scopes)
{
	return scopes->list.capacity * sizeof(struct dwarf_scope) + ranges_bytes(&scopes->ranges);
}

/* ret_scope is NO_SCOPE if the entry has no code. */
static int add_scope(struct dwarf_scopes *scopes, const struct split_unit *split, Dwarf_Die *entry, uint32_t caller,
		     uint32_t *ret_scope)
{
	size_t ranges_before = scopes->ranges.list.count;
	Dwarf_Addr base = 0;
	Dwarf_Addr start = 0;
	Dwarf_Addr end = 0;
	ptrdiff_t next = 0;

	while ((next = split ? split_unit_ranges(split, entry, next, &base, &start, &end)
			     : dwarf_ranges(entry, next, &base, &start, &end)) > 0) {
		if (scopes->ranges.list.count >= MAX_RANGES)
			return -EFBIG;
		if (dwarf_scopes_is_discarded(start))
			scopes->discarded_end = MAX(scopes->discarded_end, end);
		else if (ranges_add(&scopes->ranges, start, end, scopes->list.count))
			return -ENOMEM;
	}

	/* GCC can give an inlined call no code of its own and yet some to the calls within it. */
	if (scopes->ranges.list.count == ranges_before && caller == NO_SCOPE) {
		*ret_scope = NO_SCOPE;
		return 0;
	}
	if (scopes->list.count >= MAX_RANGES)
		return -EFBIG;

	struct dwarf_scope scope = { .entry = dwarf_dieoffset(entry), .caller = caller };
	if (caller != NO_SCOPE)
		scope.depth = scopes->list.items[caller].depth + 1;
	*ret_scope = scopes->list.count;
	return ARRAY_PUSH(scopes->list, scope);
}

static int visit(struct dwarf_scopes *scopes, const struct split_unit *split, struct level *level, uint32_t enclosing)
{
	int tag = dwarf_tag(&level->entry);

	level->scope = enclosing;
	if (tag == DW_TAG_subprogram)
		return add_scope(scopes, split, &level->entry, NO_SCOPE, &level->scope);
	if (tag == DW_TAG_inlined_subroutine && enclosing != NO_SCOPE)
		return add_scope(scopes, split, &level->entry, enclosing, &level->scope);
	return 0;
}

/* Moves to the entry that follows all that has been visited, and returns its depth: 0 at the end of the unit.
 * Asking libdw for a parent's sibling would have it read the children again, once for each level of nesting. But at
 * the end of a list it points to the closing zero, and the parent's sibling is the next byte. */
static int advance(struct level *levels, int depth, const uint8_t *unit_end)
{
	Dwarf_Die next = { 0 };
	int result = dwarf_siblingof(&levels[depth].entry, &next);
	if (result < 0)
		return -EBADMSG;

	uint8_t *position = next.addr;
	for (; position && position < unit_end && depth > 0 && !*position; position++)
		depth--;
	if (!position || position >= unit_end)
		return 0;
	if (position <= (uint8_t *)levels[depth].entry.addr)
		return -EBADMSG;

	levels[depth].entry = (Dwarf_Die){ .addr = position, .cu = levels[0].entry.cu };
	return depth;
}

static const uint8_t *find_unit_end(Dwarf_Die *unit)
{
	Dwarf_Off offset = dwarf_dieoffset(unit);
	Dwarf_Off end = 0;

	if (dwarf_nextcu(dwarf_cu_getdwarf(unit->cu), offset - dwarf_cuoffset(unit), &end, NULL, NULL, NULL, NULL))
		return unit->addr;
	return (const uint8_t *)unit->addr + (end - offset);
}

int dwarf_scopes_read(struct dwarf_scopes *scopes, Dwarf_Die *unit, const struct split_unit *split)
{
	struct level levels[MAX_NESTING];
	const uint8_t *unit_end = find_unit_end(unit);

	levels[0] = (struct level){ .entry = *unit, .scope = NO_SCOPE };
	int depth = dwarf_child(unit, &levels[1].entry) ? 0 : 1;

	while (depth > 0) {
		int err = visit(scopes, split, &levels[depth], levels[depth - 1].scope);
		if (err)
			return err;

		if (depth + 1 < MAX_NESTING && !dwarf_child(&levels[depth].entry, &levels[depth + 1].entry))
			depth++;
		else
			depth = advance(levels, depth, unit_end);
	}

	ranges_sort(&scopes->ranges);
	return depth;
}

const struct dwarf_scope *dwarf_scopes_find(const struct dwarf_scopes *scopes, uint64_t address, uint64_t *ret_start)
{
	const struct range *range = ranges_find(&scopes->ranges, address);
	const struct dwarf_scope *innermost = NULL;

	for (int i = 0; range && i < MAX_OVERLAPS; i++, range = ranges_find_next(&scopes->ranges, range, address)) {
		const struct dwarf_scope *scope = &scopes->list.items[range->value];
		if (!scope->depth)
			*ret_start = range->start;
		if (!innermost || scope->depth > innermost->depth)
			innermost = scope;
	}
	return innermost;
}
