/* Which function, and which calls inlined into it, each address of one compilation unit belongs to. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "helper/dwarf/split_unit.h"
#include "helper/elf/ranges.h"

struct dwarf_scope {
	Dwarf_Off entry;
	uint32_t caller; /* an index into the list; meaningless at depth 0 */
	uint32_t depth;  /* 0 for a function, 1 for a call inlined into it, and so on */
};

/* A zeroed one is empty. */
struct dwarf_scopes {
	ARRAY(struct dwarf_scope) list;
	struct ranges ranges;
	/* Code that the linker threw away stays in DWARF at address 0, and so do its lines: up to here. */
	uint64_t discarded_end;
};

/* Linkers move what they discard to address 0, or to 1 where 0 would end a list. */
static inline bool dwarf_scopes_is_discarded(uint64_t start)
{
	return start <= 1;
}

/* -EBADMSG if the unit is damaged, -EFBIG if it has too many ranges. Release the scopes in any case. `split` is NULL
 * unless the unit is its entry. */
int dwarf_scopes_read(struct dwarf_scopes *scopes, Dwarf_Die *unit, const struct split_unit *split);
void dwarf_scopes_release(struct dwarf_scopes *scopes);
size_t dwarf_scopes_bytes(const struct dwarf_scopes *scopes);

static inline void dwarf_scopes_release_cleanup(struct dwarf_scopes *scopes)
{
	dwarf_scopes_release(scopes);
}

/* The innermost, or NULL. ret_start is where the stretch of its function that holds the address begins. */
const struct dwarf_scope *dwarf_scopes_find(const struct dwarf_scopes *scopes, uint64_t address, uint64_t *ret_start);
