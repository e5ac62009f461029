#include "helper/dwarf/digest.h"

#include <string.h>

#include "base/clock.h"
#include "helper/dwarf/name.h"

void dwarf_digest_release(struct dwarf_digest *digest)
{
	dwarf_scopes_release(&digest->scopes);
	intern_release(&digest->names);
}

size_t dwarf_digest_bytes(const struct dwarf_digest *digest)
{
	return dwarf_scopes_bytes(&digest->scopes) + intern_bytes(&digest->names);
}

/* A scope that has no name gets an empty one. */
static int add_scopes(struct dwarf_digest *digest, Dwarf *dwarf, const struct dwarf_scopes *scopes, bool qualify)
{
	size_t first = digest->scopes.list.count;
	int err = 0;

	for (size_t i = 0; !err && i < scopes->list.count; i++) {
		const struct dwarf_scope *scope = &scopes->list.items[i];
		char text[NAMES_MAX_TEXT] = "";
		Dwarf_Die entry;
		uint32_t name = 0;
		if (!dwarf_offdie(dwarf, scope->entry, &entry))
			return -EBADMSG;

		entry = dwarf_name_origin(&entry);
		dwarf_name_write(&entry, qualify, text, sizeof(text));
		err = intern_add(&digest->names, text, strlen(text), &name)
			      ?: ARRAY_PUSH(digest->scopes.list,
					    (struct dwarf_scope){ name, first + scope->caller, scope->depth });
	}
	return err;
}

static int add_unit(struct dwarf_digest *digest, struct dwarf_units *units)
{
	CLEANUP(dwarf_scopes_release) struct dwarf_scopes scopes = { 0 };
	size_t first = digest->scopes.list.count;
	struct split_link link;
	struct dwarf_unit unit;

	int err = dwarf_units_open(units, digest->next_unit, &unit);
	if (err || split_unit_link(&unit.entry, &link))
		return err ?: -ENOTSUP;
	err = dwarf_scopes_read(&scopes, &unit.entry, NULL)
		      ?: add_scopes(digest, units->dwarf, &scopes, dwarf_name_has_namespaces(&unit.entry));

	/* Several units may describe code that the linker has merged. The one that a lookup would choose counts. */
	ARRAY_FOREACH(range, scopes.ranges.list) {
		Dwarf_Off owner = 0;
		if (!err && !dwarf_units_find(units, range->start, &owner) && owner == digest->next_unit)
			err = ranges_add(&digest->scopes.ranges, range->start, range->start + range->size,
					 first + range->value);
	}
	digest->next_unit += unit.size;
	return err;
}

int dwarf_digest_continue(struct dwarf_digest *digest, struct dwarf_units *units, uint64_t until_ns)
{
	Dwarf_Off last_unit = 0;
	int err = dwarf_units_find_last(units, &last_unit);

	while (!err && digest->next_unit <= last_unit) {
		err = add_unit(digest, units);
		if (!err && clock_monotonic_ns() > until_ns)
			return -EAGAIN;
	}
	ARRAY_SHRINK(digest->scopes.list);
	ARRAY_SHRINK(digest->scopes.ranges.list);
	ranges_sort(&digest->scopes.ranges);
	return err;
}

int dwarf_digest_lookup(const struct dwarf_digest *digest, uint64_t address, struct names_frames *ret)
{
	const struct dwarf_scope *scope = dwarf_scopes_find(&digest->scopes, address, &ret->function_start);
	if (!scope)
		return -ENOENT;

	for (ret->count = 0;; scope = &digest->scopes.list.items[scope->caller]) {
		const char *name = intern_get(&digest->names, scope->entry);
		if (scope->depth >= NAMES_MAX_FRAMES)
			continue;

		ret->frames[ret->count++] = (struct names_frame){ *name ? name : NULL, .inlined = scope->depth };
		if (!scope->depth)
			return 0;
		if (!*name)
			return -EBADMSG;
	}
}
